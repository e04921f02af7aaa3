#include <nanobind/stl/optional.h>

#include "headrace/token/pack_settings.h"
#include "tokenizer.h"

namespace headrace::bindings {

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
}

}  // namespace headrace::bindings
