#include "headrace/token/layouts.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "headrace/base/error.h"
#include "headrace/token/examples.h"

namespace headrace {
namespace {

// What torch's cross entropy ignores.
constexpr int64_t kNoLabel = -100;

template <class T>
void write_tokens(PackedRow row, T pad, std::span<T> out) {
  T* next = out.data();
  for (const DocumentPart& segment : row) next = std::copy_n(segment.ids, segment.size, next);
  std::fill(next, out.data() + out.size(), pad);
}

void write_segment_ids(PackedRow row, std::span<int32_t> out) {
  int32_t* next = out.data();
  int32_t id = 0;
  for (const DocumentPart& segment : row) next = std::fill_n(next, segment.size, ++id);
  std::fill(next, out.data() + out.size(), 0);
}

/// Returns the padding, which it leaves as it is.
template <class T>
std::span<T> write_positions(PackedRow row, std::span<T> out) {
  for (const DocumentPart& segment : row) {
    std::iota(out.begin(), out.begin() + segment.size, T{0});
    out = out.subspan(segment.size);
  }
  return out;
}

/// Where a zero position starts a document, padding must be one document and not many.
void write_document_positions(PackedRow row, std::span<int64_t> out) {
  const std::span<int64_t> padding = write_positions(row, out);
  std::iota(padding.begin(), padding.end(), int64_t{0});
}

/// One row of each of a layout's arrays.
template <class T>
using Lines = std::span<const std::span<T>>;

void write_ours(const PackSettings& settings, PackedRow row, Lines<int32_t> out) {
  write_tokens(row, settings.pad, out[0]);
  write_segment_ids(row, out[1]);
  std::ranges::fill(write_positions(row, out[2]), 0);
}

// MaxText pads its inputs with zeros, and uses the pad id only at the end of the targets.
void write_maxtext(const PackSettings& settings, PackedRow row, Lines<int32_t> out) {
  write_tokens(row, 0, out[0]);
  write_segment_ids(row, out[1]);
  std::ranges::fill(write_positions(row, out[2]), 0);
  const size_t last = out[0].size() - 1;
  const int32_t* targets = out[0].data() + 1;
  const int32_t* segments = out[1].data() + 1;
  int32_t* masked = out[4].data();
  const TokenId pad = settings.pad;
  const TokenId bos = settings.framing.bos.value_or(pad);
  for (size_t i = 0; i < last; ++i) {
    masked[i] = segments[i] * static_cast<int32_t>(targets[i] != pad) * static_cast<int32_t>(targets[i] != bos);
  }
  masked[last] = 0;
  *std::copy_n(targets, last, out[3].data()) = pad;
  std::ranges::copy(out[2], out[5].begin());
}

// The model shifts the labels, so a segment's first would be predicted from the segment before.
void write_hugging_face(const PackSettings& settings, PackedRow row, Lines<int64_t> out) {
  write_tokens<int64_t>(row, settings.pad, out[0]);
  write_tokens(row, kNoLabel, out[1]);
  int64_t* label = out[1].data();
  for (const DocumentPart& segment : row) *std::exchange(label, label + segment.size) = kNoLabel;
  write_document_positions(row, out[2]);
}

void write_shifted(const PackSettings& settings, PackedRow row, Lines<int64_t> out) {
  write_tokens<int64_t>(row, settings.pad, out[0]);
  write_document_positions(row, out[1]);
  int64_t* label = out[2].data();
  for (const DocumentPart& segment : row) {
    label = std::copy_n(segment.ids + 1, segment.size - 1, label);
    *label++ = segment.is_continued ? segment.ids[segment.size] : kNoLabel;
  }
  std::fill(label, out[2].data() + out[2].size(), kNoLabel);
}

/// Takes the loss off the context of examples, in a row that has been written, and restores its ids.
template <class T>
void mask_context(const PackSettings& settings, Lines<T> out) {
  const std::span<T> tokens = out[0];
  if (settings.layout == PackLayout::Ours) {
    for (size_t i = 0; i < tokens.size(); ++i) out[3][i] = static_cast<T>(out[1][i] > 0 && !is_context(tokens[i]));
  } else if (settings.layout == PackLayout::MaxText) {
    std::ranges::replace_if(out[3], is_context<T>, settings.pad);
    for (size_t i = 0; i < tokens.size(); ++i) out[4][i] *= static_cast<T>(out[3][i] != settings.pad);
  } else {
    std::ranges::replace_if(out[settings.layout == PackLayout::Shifted ? 2 : 1], is_context<T>,
                            static_cast<T>(kNoLabel));
  }
  std::ranges::transform(tokens, tokens.begin(), id_of<T>);
}

std::vector<std::string> names_of(const PackSettings& settings) {
  if (settings.layout == PackLayout::Ours && settings.has_examples) {
    return {"tokens", "segment_ids", "positions", "loss_mask"};
  }
  switch (settings.layout) {
    case PackLayout::MaxText:
      return {"inputs",  "inputs_segmentation",  "inputs_position",
              "targets", "targets_segmentation", "targets_position"};
    case PackLayout::HuggingFace: return {"input_ids", "labels", "position_ids"};
    case PackLayout::Shifted: return {"input", "positions", "labels"};
    default: return {"tokens", "segment_ids", "positions"};
  }
}

template <class T>
std::vector<Array> write_rows(const PackSettings& settings, std::span<const PackedRow> rows, BufferPool& pool,
                              void (*write)(const PackSettings&, PackedRow, Lines<T>)) {
  const int32_t length = settings.row_length;
  const int64_t count = std::ssize(rows) * length;
  std::vector<Array> arrays(names_of(settings).size());
  std::vector<std::span<T>> lines;
  for (Array& array : arrays) {
    const Array values{
        .shape = {Layout::Fixed, sizeof(T)}, .length = count, .values = pool.allocate(count * int64_t{sizeof(T)})};
    array = {.shape = {Layout::FixedList, length}, .length = std::ssize(rows), .children = {values}};
    lines.emplace_back(values.values.as<T>(), length);
  }
  for (const PackedRow row : rows) {
    write(settings, row, lines);
    if (settings.has_examples) mask_context<T>(settings, lines);
    for (std::span<T>& line : lines) line = {line.data() + length, line.size()};
  }
  return arrays;
}

}  // namespace

Schema layout_schema(const PackSettings& settings) {
  const bool is_wide = settings.layout == PackLayout::HuggingFace || settings.layout == PackLayout::Shifted;
  Schema schema;
  for (std::string& name : names_of(settings)) {
    schema.fields.emplace_back(std::move(name), concat("+w:", settings.row_length),
                               std::vector{Field("item", is_wide ? "l" : "i")});
  }
  return schema;
}

std::vector<Array> lay_out(const PackSettings& settings, std::span<const PackedRow> rows, BufferPool& pool) {
  switch (settings.layout) {
    case PackLayout::MaxText: return write_rows(settings, rows, pool, write_maxtext);
    case PackLayout::HuggingFace: return write_rows(settings, rows, pool, write_hugging_face);
    case PackLayout::Shifted: return write_rows(settings, rows, pool, write_shifted);
    default: return write_rows(settings, rows, pool, write_ours);
  }
}

}  // namespace headrace
