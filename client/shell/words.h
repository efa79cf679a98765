#pragma once

// Between lines of text and the byte strings that they spell.

#include <string>
#include <string_view>
#include <vector>

#include "baton/status.h"

namespace baton::shell {

// Splits on spaces and tabs. Double quotes take \xNN, \n, \t, \" and \\; single quotes are literal.
// Either kind stands around a whole word. A blank line or a comment has no words.
Result<std::vector<std::string>> SplitWords(std::string_view line);

// Where the last word starts, even if its quote is open. The line's size after a space.
std::size_t LastWordStart(std::string_view line);

// `bytes` as one word that SplitWords reads back, in quotes only if it needs them.
std::string Spell(std::string_view bytes);

// Whether `word` is `keyword`, which is given in lower case, in any case.
bool IsKeyword(std::string_view word, std::string_view keyword);

}  // namespace baton::shell
