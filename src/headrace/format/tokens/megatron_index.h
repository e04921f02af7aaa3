#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Megatron's indexed dataset is two files. NAME.bin is sequences of numbers, end to end. NAME.idx is
//
//   the magic   u64 version   u8 type of number   u64 sequences   u64 documents + 1
//   the i32 length of each sequence, then the i64 offset of each in bytes, then the i64 first sequence of each document
//   and the count of sequences
namespace headrace::tokens::megatron {

inline constexpr std::string_view kMagic{"MMIDIDX\0\0", 9};
inline constexpr uint64_t kVersion = 1;
inline constexpr int64_t kHeaderBytes = 34;
/// The types' codes count from 1.
inline constexpr auto kTypes = std::to_array<std::string_view>(
    {"uint8", "int8", "int16", "int32", "int64", "float64", "float32", "uint16", "uint32", "uint64"});

}  // namespace headrace::tokens::megatron
