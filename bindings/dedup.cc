#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>

#include "bindings.h"
#include "capsules.h"
#include "headrace/base/error.h"
#include "headrace/dedup/block_signer.h"
#include "headrace/dedup/components.h"
#include "headrace/dedup/confirmer.h"
#include "headrace/dedup/key_matcher.h"
#include "headrace/job/spill_file.h"
#include "values.h"

namespace headrace::bindings {
namespace {

using namespace dedup;

template <class T>
std::span<const T> one_for_each_row(const std::optional<Values<const T>>& values, int64_t rows) {
  if (!values) return {};
  if (std::ssize(span_of(*values)) != rows) fail(ErrorKind::Internal, "not one value for each row");
  return span_of(*values);
}

template <class T>
nb::object to_numpy(std::vector<T> values) {
  const std::span<T> kept = values;
  return nb::ndarray<nb::numpy, T, nb::ndim<1>>(kept.data(), {kept.size()}, to_owner(std::move(values))).cast();
}

Array import_texts(nb::handle exporter) {
  Array texts = import_array_from(exporter).array;
  const Layout layout = texts.shape.layout;
  if (layout != Layout::Binary && layout != Layout::BinaryView && layout != Layout::Null) {
    fail(ErrorKind::Internal, "the texts are not strings");
  }
  return texts;
}

/// Calls Python a megabyte at a time, with a view that is valid only during the call.
class CallbackSink final : public ByteSink {
 public:
  explicit CallbackSink(nb::object write) : write_(std::move(write)) { pending_.reserve(kMiB); }

  int64_t size() const override { return size_; }

  void write_pieces(std::span<const Bytes> pieces) override {
    for (Bytes piece : pieces) {
      size_ += std::ssize(piece);
      while (!piece.empty()) {
        const Bytes fitting = piece.first(std::min(piece.size(), kMiB - pending_.size()));
        pending_.insert(pending_.end(), fitting.begin(), fitting.end());
        piece = piece.subspan(fitting.size());
        if (pending_.size() == kMiB) flush();
      }
    }
  }

  void flush() {
    const HeldGil held;
    write_(
        checked(PyMemoryView_FromMemory(reinterpret_cast<char*>(pending_.data()), std::ssize(pending_), PyBUF_READ)));
    pending_.clear();
  }

 private:
  nb::object write_;
  std::vector<uint8_t> pending_;
  int64_t size_ = 0;
};

using SectionTuples = std::vector<std::tuple<size_t, int64_t, int64_t>>;

SectionTuples to_tuples(const std::vector<Section>& sections) {
  SectionTuples tuples;
  for (const Section& section : sections) tuples.emplace_back(section.bucket, section.range.offset, section.range.size);
  return tuples;
}

/// Binds a method that takes bytes.
template <class Class>
auto taking_bytes(void (Class::*method)(Bytes)) {
  return [method](Class& self, const ReadBytes& bytes) { without_gil([&] { (self.*method)(span_of(bytes)); }); };
}

void bind_signing(nb::module_& module) {
  nb::class_<Folds>(module, "Folds").def(nb::init<bool, bool, bool, bool, bool>());
  nb::class_<SignatureSettings>(module, "SignatureSettings")
      .def(nb::init<bool, int, int, int, Folds>())
      .def_prop_ro("sketch_bytes", &SignatureSettings::sketch_bytes);

  nb::class_<BlockSigner>(module, "BlockSigner")
      .def(nb::init<const SignatureSettings&, bool, CallbackSink&>(), nb::keep_alive<1, 4>())
      .def(
          "add",
          [](BlockSigner& self, nb::handle exporter, const std::optional<Values<const bool>>& is_selected,
             const std::optional<Values<const uint64_t>>& ranks) {
            const Array texts = import_texts(exporter);
            without_gil([&] {
              self.add(texts, one_for_each_row(is_selected, texts.length), one_for_each_row(ranks, texts.length));
            });
          },
          nb::arg(), nb::arg().none(), nb::arg().none())
      .def("add_signed",
           [](BlockSigner& self, nb::handle exporter) {
             const Array signatures = import_array_from(exporter).array;
             without_gil([&] { self.add_signed(signatures); });
           })
      .def("finish", [](BlockSigner& self) {
        return to_list(without_gil([&] { return self.finish(); }), [](const SignedBlock& block) {
          return nb::make_tuple(block.offset, block.rows, block.signatures);
        });
      });

  module.def("digest_texts", [](nb::handle exporter, uint64_t digest) {
    const Array texts = import_texts(exporter);
    return without_gil([&] { return digest_texts(texts, digest); });
  });
  module.attr("HOLDER_BYTES") = sizeof(Holder);
  module.attr("KEYED_ID_BYTES") = sizeof(KeyedId);
  module.attr("EDGE_BYTES") = sizeof(Edge);
  module.attr("MEMBER_BYTES") = sizeof(Member);
  module.attr("REMOVAL_BYTES") = sizeof(Removal);
  module.def("index_rows", [](const SignatureSettings& settings, const ReadBytes& block, const ReadBytes& numbers) {
    IndexRows rows = without_gil([&] { return index_rows(settings, span_of(block), span_of(numbers)); });
    return nb::make_tuple(to_numpy(std::move(rows.validity)), to_numpy(std::move(rows.values)));
  });
  module.def("judge_block", [](int64_t first_row, const ReadBytes& holders, const ReadBytes& numbers,
                               const ReadBytes& removals) {
    Verdicts verdicts =
        without_gil([&] { return judge_block(first_row, span_of(holders), span_of(numbers), span_of(removals)); });
    return nb::make_tuple(to_numpy(std::move(verdicts.keepers)), to_numpy(std::move(verdicts.similarities)));
  });
}

void bind_matching(nb::module_& module) {
  nb::class_<KeyMatcher>(module, "KeyMatcher")
      .def(nb::init<int64_t, size_t, int64_t, SpillFile&>(), nb::keep_alive<1, 5>())
      .def("add_keys", [](KeyMatcher& self, const ReadBytes& keys,
                          uint64_t first_id) { without_gil([&] { self.add_keys(span_of(keys), first_id); }); })
      .def("add_keyed_ids", taking_bytes(&KeyMatcher::add_keyed_ids))
      .def("finish", [](KeyMatcher& self, CallbackSink& sink) {
        const KeyMatcher::Output output = without_gil([&] { return self.finish(sink); });
        return nb::make_tuple(output.edges.offset, output.edges.size, to_tuples(output.distinct));
      });

  nb::class_<Components>(module, "Components")
      .def(nb::init<uint64_t, int64_t, SpillFile&>(), nb::keep_alive<1, 4>())
      .def("add_edges", taking_bytes(&Components::add_edges))
      .def(
          "finish",
          [](Components& self, CallbackSink& sink, const std::vector<uint64_t>& boundaries) {
            return self.finish(sink, boundaries);
          },
          nb::call_guard<ReleasedGil>());
}

nb::tuple summary_fields(const ClusterSummary& summary) {
  nb::list largest;
  for (const Cluster& each : summary.largest) {
    largest.append(nb::make_tuple(each.rows, each.example, each.keeper, each.similarity));
  }
  nb::list borderline;
  for (const Removal& each : summary.borderline) {
    borderline.append(nb::make_tuple(each.row, each.keeper, each.similarity));
  }
  return nb::make_tuple(summary.sizes, largest, borderline);
}

void bind_confirming(nb::module_& module) {
  nb::class_<MemberRouter>(module, "MemberRouter")
      .def(nb::init<int, size_t, int64_t, CallbackSink&>(), nb::keep_alive<1, 5>())
      .def("add",
           [](MemberRouter& self, uint64_t first_id, uint64_t first_row, bool is_reference, const ReadBytes& sketches,
              const ReadBytes& holders, const ReadBytes& labels) {
             const ReleasedGil released;
             self.add({first_id, first_row, is_reference, span_of(sketches), span_of(holders), span_of(labels)});
           })
      .def("finish", [](MemberRouter& self) { return to_tuples(self.finish()); }, nb::call_guard<ReleasedGil>());

  nb::class_<RemovalRouter>(module, "RemovalRouter")
      .def(nb::init<std::vector<uint64_t>, int64_t, CallbackSink&>(), nb::keep_alive<1, 4>())
      .def("add", taking_bytes(&RemovalRouter::add_all))
      .def("finish", [](RemovalRouter& self) { return to_tuples(self.finish()); }, nb::call_guard<ReleasedGil>());

  nb::class_<ConfirmSettings>(module, "ConfirmSettings")
      .def(nb::init<SignatureSettings, std::optional<double>, uint64_t>(), nb::arg(), nb::arg().none(), nb::arg());
  nb::class_<Confirmer>(module, "Confirmer")
      .def(nb::init<const ConfirmSettings&, int64_t, int64_t, SpillFile&>(), nb::keep_alive<1, 5>())
      .def("add_members", taking_bytes(&Confirmer::add_members))
      .def("finish", [](Confirmer& self, RemovalRouter& removals) {
        return summary_fields(without_gil([&] { return self.finish(removals); }));
      });
}

}  // namespace

void bind_dedup(nb::module_& module) {
  nb::class_<CallbackSink>(module, "CallbackSink").def(nb::init<nb::object>()).def("flush", &CallbackSink::flush);
  nb::class_<SpillFile>(module, "SpillFile").def("__init__", [](SpillFile* self, const nb::bytes& folder) {
    new (self) SpillFile(from_bytes(folder));
  });
  bind_signing(module);
  bind_matching(module);
  bind_confirming(module);
}

}  // namespace headrace::bindings
