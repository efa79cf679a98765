#pragma once

#include <span>
#include <string>

#include "client/shell/command.h"

namespace baton::shell {

// Lines that fit a terminal of 80 columns. A single command comes with its examples.
std::string HelpText(std::span<const Syntax> commands);

}  // namespace baton::shell
