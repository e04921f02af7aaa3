#include "capsules.h"

#include <cerrno>
#include <memory>
#include <new>
#include <utility>

#include "headrace/base/error.h"

namespace headrace::bindings {
namespace {

constexpr const char* capsule_name(const ArrowSchema* /*tag*/) { return "arrow_schema"; }
constexpr const char* capsule_name(const ArrowArray* /*tag*/) { return "arrow_array"; }
constexpr const char* capsule_name(const ArrowArrayStream* /*tag*/) { return "arrow_array_stream"; }

template <class Struct, class Export>
nb::object make_capsule(const Export& export_into) {
  auto* exported = new Struct{};
  nb::capsule capsule(exported, capsule_name(exported), [](void* pointer) noexcept {
    const std::unique_ptr<Struct> owned(static_cast<Struct*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
  export_into(exported);
  return capsule;
}

template <class Struct>
Struct* contents_of(nb::handle capsule) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), capsule_name(static_cast<Struct*>(nullptr)));
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<Struct*>(pointer);
}

struct OneBatchStream {
  static OneBatchStream& of(ArrowArrayStream* stream) { return *static_cast<OneBatchStream*>(stream->private_data); }

  Batch batch;
  bool is_consumed = false;
};

// No exception may pass into the library that reads the stream.
template <class Action>
int status_of(const Action& action) {
  try {
    action();
    return 0;
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

int get_schema(ArrowArrayStream* stream, ArrowSchema* out) {
  return status_of([&] { export_schema(*OneBatchStream::of(stream).batch.schema, out); });
}

int get_next(ArrowArrayStream* stream, ArrowArray* out) {
  OneBatchStream& state = OneBatchStream::of(stream);
  *out = {};
  return std::exchange(state.is_consumed, true) ? 0 : status_of([&] { export_batch(state.batch, out); });
}

void release_stream(ArrowArrayStream* stream) {
  delete &OneBatchStream::of(stream);
  stream->release = nullptr;
}

}  // namespace

nb::object schema_capsule(const Schema& schema) {
  return make_capsule<ArrowSchema>([&](ArrowSchema* out) { export_schema(schema, out); });
}

nb::object array_capsule(const Batch& batch) {
  return make_capsule<ArrowArray>([&](ArrowArray* out) { export_batch(batch, out); });
}

nb::object stream_capsule(const Batch& batch) {
  return make_capsule<ArrowArrayStream>([&](ArrowArrayStream* out) {
    *out = {.get_schema = get_schema,
            .get_next = get_next,
            .get_last_error = [](ArrowArrayStream*) -> const char* { return nullptr; },
            .release = release_stream,
            .private_data = new OneBatchStream{.batch = batch}};
  });
}

nb::object to_pyarrow(const Field& field, const Array& array) {
  // Never freed. It is set outside a static's initialiser, whose lock would deadlock with the GIL during the import.
  static nb::handle import_capsules;
  if (!import_capsules.is_valid()) {
    import_capsules = nb::getattr(nb::module_::import_("pyarrow").attr("Array"), "_import_from_c_capsule").release();
  }
  try {
    return import_capsules(make_capsule<ArrowSchema>([&](ArrowSchema* out) { export_field(field, out); }),
                           make_capsule<ArrowArray>([&](ArrowArray* out) { export_array(array, out); }));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    throw Error(ErrorKind::Unsupported,
                concat("pyarrow cannot hold the type of column '", field.name, "': ", nb::str(error.value()).c_str()),
                "upgrade pyarrow, or leave that column out");
  }
}

Field import_field_from(nb::handle exporter) {
  const nb::object capsule = exporter.attr("__arrow_c_schema__")();
  return import_field(*contents_of<ArrowSchema>(capsule));
}

Schema to_schema(Field root) { return {.fields = std::move(root.children), .metadata = std::move(root.metadata)}; }

Schema import_schema_from(nb::handle exporter) { return to_schema(import_field_from(exporter)); }

ImportedArray import_array_from(nb::handle exporter) {
  const nb::object capsules = exporter.attr("__arrow_c_array__")();
  const nb::object schema = capsules[0];
  const nb::object values = capsules[1];
  Field field = import_field(*contents_of<ArrowSchema>(schema));
  Array array = import_array(field, contents_of<ArrowArray>(values));
  return {.field = std::move(field), .array = std::move(array)};
}

ImportedStream import_stream_from(nb::handle exporter) {
  const nb::object capsule = exporter.attr("__arrow_c_stream__")();
  return ImportedStream(contents_of<ArrowArrayStream>(capsule));
}

}  // namespace headrace::bindings
