#pragma once

#include <span>
#include <string>

#include "baton/status.h"
#include "client/shell/command.h"
#include "client/shell/word_reader.h"

namespace baton::shell {

// Reads one command from its words, of which there is at least one. A word is a keyword only where
// a keyword may stand, so any bytes can be a key or a value. Clauses come in any order, once each.
Result<Command> Parse(std::span<const std::string> words);

// What may follow `words`, according to the same grammar.
Expected ExpectedAfter(std::span<const std::string> words);

}  // namespace baton::shell
