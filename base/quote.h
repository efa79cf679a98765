#pragma once

#include <string>
#include <string_view>

namespace baton {

bool IsUtf8(std::string_view bytes);

// `bytes` in double quotes, with the shell's escapes for quotes, backslashes, control characters
// and whatever is not UTF-8. The result is one line of valid UTF-8 that the shell reads back.
std::string Quote(std::string_view bytes);

// As Quote, but cut short when long. For naming users' bytes in messages.
std::string QuoteBriefly(std::string_view bytes);

}  // namespace baton
