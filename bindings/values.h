#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <span>

#include "bindings.h"

namespace headrace::bindings {

/// An argument that is a flat array in this process's memory.
template <class T>
using Values = nb::ndarray<T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using ReadBytes = Values<const uint8_t>;

template <class T>
std::span<T> span_of(const Values<T>& values) {
  return {values.data(), values.size()};
}

}  // namespace headrace::bindings
