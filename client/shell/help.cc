#include "client/shell/help.h"

#include <string_view>

namespace baton::shell {
namespace {

constexpr std::size_t kLineColumns = 79;

// Breaks lines at the space that starts `joint`, and indents all but the first.
std::string Wrapped(std::string_view text, std::string_view joint, std::size_t indent) {
  std::string lines;
  for (std::size_t room = kLineColumns; text.size() > room; room = kLineColumns - indent) {
    const std::size_t end = text.rfind(joint, room);
    if (end == std::string_view::npos) break;
    lines.append(text.substr(0, end)).append(1, '\n').append(indent, ' ');
    text.remove_prefix(end + 1);
  }
  return lines.append(text) + '\n';
}

}  // namespace

std::string HelpText(std::span<const Syntax> commands) {
  std::string text;
  for (const Syntax& syntax : commands) {
    text += Wrapped(syntax.usage, " [", syntax.word.size() + 1);
    text += Wrapped("    " + std::string(syntax.summary), " ", 4);
  }
  if (text.find("RANGE") != std::string::npos) {
    text += "\nRANGE is [prefix P] [from KEY] [to KEY]. It includes `from` and excludes `to`.\n";
  }
  if (text.find("WHEN") != std::string::npos) {
    if (text.find("RANGE") == std::string::npos) text += '\n';
    text += "WHEN is a version, a time such as 2031-01-02T03:04:05Z, or DURATION ago.\n";
  }
  if (commands.size() > 1) return text + "`help COMMAND` gives examples.\n";
  text += "\nExamples:\n    ";
  for (const char c : commands.front().examples) text.append(1, c).append(c == '\n' ? 4 : 0, ' ');
  return text + '\n';
}

}  // namespace baton::shell
