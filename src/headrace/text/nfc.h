#pragma once

#include <string>

namespace headrace {

/// Normalisation form C by Unicode 9, as in Hugging Face tokenizers. `spare` is working memory.
void compose_canonically(std::string& text, std::string& spare);

}  // namespace headrace
