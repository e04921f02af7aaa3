#pragma once

#include <cstdint>

#include "headrace/token/pack_settings.h"

// An example for fine-tuning is a list of texts: context and answer in turn. One that could not be made is the cause,
// followed by a null. Among its ids, those of context are stored inverted, so that packing needs to know nothing of it.
namespace headrace {

inline TokenId as_context(TokenId id) { return ~id; }
template <class T>
bool is_context(T stored) {
  return stored < 0;
}
template <class T>
T id_of(T stored) {
  return is_context(stored) ? ~stored : stored;
}

/// Appends the ids of the whole text to the open row. A token that lies partly in an answer belongs to it.
/// Only an example that ends in an answer is framed, since a chat template ends in context and frames for itself.
/// It is an error if they do not fit in a row, unless they may be cut off.
void encode_example(const PackSettings& settings, const Array& lists, int64_t row, TextEncoder& encoder,
                    BufferPool& pool, TokenRows& output);

}  // namespace headrace
