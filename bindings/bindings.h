#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gil.h"

// The module `headrace._core`. Each function here converts its arguments, releases the GIL and calls the engine.
// Paths and names come in as bytes and go out through `to_path` and `to_name`, because they need not be UTF-8.
namespace headrace::bindings {

namespace nb = nanobind;

void bind_errors();
void bind_batch(nb::module_& module);
void bind_benchmark(nb::module_& module);
void bind_cache(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_dedup(nb::module_& module);
void bind_delegate(nb::module_& module);
void bind_digest(nb::module_& module);
void bind_jobs(nb::module_& module);
void bind_loader(nb::module_& module);
void bind_scan(nb::module_& module);
void bind_tokenizer(nb::module_& module);
void bind_mds(nb::module_& module);
void bind_order(nb::module_& module);
void bind_pack(nb::module_& module);
void bind_random_access(nb::module_& module);
void bind_record_writers(nb::module_& module);
void bind_scratch(nb::module_& module);
void bind_writing(nb::module_& module);
void bind_row_generator(nb::module_& module);
void bind_row_pass(nb::module_& module);

/// Waits for the threads of every loader, which must not outlive the interpreter.
void close_live_loaders();

template <class Items, class Convert>
nb::list to_list(const Items& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

/// Keeps a value for as long as Python needs its memory.
template <class Value>
nb::capsule to_owner(Value value) {
  return nb::capsule(new Value(std::move(value)), [](void* held) noexcept { delete static_cast<Value*>(held); });
}

/// Takes over the result of a C API call, or throws its error.
template <class Object = nb::object>
Object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal<Object>(result);
}

inline std::string from_bytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline std::optional<std::string> from_bytes(const std::optional<nb::bytes>& bytes) {
  return bytes ? std::optional(from_bytes(*bytes)) : std::nullopt;
}

inline std::vector<std::string> from_bytes(const std::vector<nb::bytes>& list) {
  std::vector<std::string> texts;
  texts.reserve(list.size());
  for (const nb::bytes& bytes : list) texts.push_back(from_bytes(bytes));
  return texts;
}

inline nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

/// As `os.fsdecode` does.
inline nb::str to_path(std::string_view path) {
  return checked<nb::str>(PyUnicode_DecodeFSDefaultAndSize(path.data(), static_cast<Py_ssize_t>(path.size())));
}

/// A column's name, which encodes back to the same bytes.
inline nb::str to_name(std::string_view name) {
  return checked<nb::str>(PyUnicode_DecodeUTF8(name.data(), static_cast<Py_ssize_t>(name.size()), "surrogateescape"));
}

/// Text that can always be printed.
inline nb::str to_message(std::string_view text) {
  return checked<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

}  // namespace headrace::bindings
