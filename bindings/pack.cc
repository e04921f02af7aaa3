#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>

#include "batch.h"
#include "capsules.h"
#include "headrace/job/tokenization.h"
#include "tokenizer.h"

namespace headrace::bindings {
namespace {

PythonBatch push(Tokenization& self, nb::handle column, const nb::callable& on_bad) {
  const ImportedArray given = import_array_from(column);
  const auto tell = [&](size_t row, const Error& error) {
    if (error.kind() != ErrorKind::Corrupt) throw Error(error);
    const HeldGil held;
    on_bad(row, to_message(error.message()));
  };
  return PythonBatch(without_gil([&] { return self.push(given.field, given.array, tell); }));
}

void bind_tokenization(nb::module_& module) {
  nb::class_<DocumentEncoder>(module, "DocumentEncoder")
      .def(nb::init<PackSettings>())
      .def_prop_ro("fingerprint",
                   [](const DocumentEncoder& self) {
                     const std::shared_ptr<const Tokenizer>& tokenizer = self.settings().tokenizer;
                     return tokenizer ? tokenizer->description().fingerprint : 0;
                   })
      .def("check",
           [](const DocumentEncoder& self, nb::handle schema) {
             DocumentEncoder::find_column(self.settings(), import_schema_from(schema));
           })
      .def("__arrow_c_schema__",
           [](const DocumentEncoder& self) { return schema_capsule(Tokenization::schema_for(self.settings())); });
  nb::class_<Tokenization>(module, "Tokenization")
      .def(nb::init<std::shared_ptr<DocumentEncoder>, int>())
      .def("push", &push)
      .def("finish", [](Tokenization& self) { return PythonBatch(without_gil([&] { return self.finish(); })); });
}

}  // namespace

void bind_pack(nb::module_& module) {
  nb::enum_<Packing>(module, "Packing")
      .value("BEST_FIT", Packing::BestFit)
      .value("FIRST_FIT", Packing::FirstFit)
      .value("CONCATENATE", Packing::Concatenate)
      .value("NONE", Packing::None);
  nb::enum_<PackLayout>(module, "PackLayout")
      .value("HEADRACE", PackLayout::Ours)
      .value("MAXTEXT", PackLayout::MaxText)
      .value("HF", PackLayout::HuggingFace)
      .value("SHIFTED", PackLayout::Shifted);
  nb::class_<PackSettings>(module, "PackSettings")
      .def(nb::init<>())
      .def_ro_static("MAX_ROW_LENGTH", &PackSettings::kMaxRowLength)
      .def_rw("row_length", &PackSettings::row_length)
      .def_rw("has_examples", &PackSettings::has_examples)
      .def_rw("method", &PackSettings::method)
      .def_rw("truncates", &PackSettings::truncates)
      .def_rw("open_rows", &PackSettings::open_rows)
      .def_rw("layout", &PackSettings::layout)
      .def_rw("pad", &PackSettings::pad)
      .def_rw("weighs_tokens", &PackSettings::weighs_tokens)
      .def("set_tokenizer", [](PackSettings& self, const PythonTokenizer& given) { self.tokenizer = given.engine; })
      .def("set_column", [](PackSettings& self, const nb::bytes& name) { self.column = from_bytes(name); })
      .def(
          "set_framing",
          [](PackSettings& self, std::optional<TokenId> bos, std::optional<TokenId> eos) { self.framing = {bos, eos}; },
          nb::arg().none(), nb::arg().none());
  bind_tokenization(module);
}

}  // namespace headrace::bindings
