#include "client/shell/terminal/history.h"

#include <fcntl.h>

#include <cstdlib>
#include <fstream>

#include "client/shell/transfer/descriptor.h"
#include "client/shell/transfer/output_file.h"

namespace baton::shell {

HistoryFile::HistoryFile() {
  if (const char* const chosen = secure_getenv("BATON_HISTORY")) {
    path_ = chosen;
  } else if (const char* const home = secure_getenv("HOME")) {
    path_ = std::string(home) + "/.baton_history";
  }
}

std::vector<std::string> HistoryFile::Load() const {
  std::vector<std::string> lines;
  std::ifstream file(path_);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  const bool long_file = lines.size() > 2 * kLinesMax;
  if (lines.size() > kLinesMax) lines.erase(lines.begin(), lines.end() - kLinesMax);
  if (long_file) {
    std::string text;
    for (const std::string& line : lines) text += line + '\n';
    const auto shorter = OutputFile::Create(path_, OutputFile::Access::kOwnerOnly);
    if (shorter.ok() && (*shorter)->Write(text).ok()) (void)(*shorter)->Finish();
  }
  return lines;
}

void HistoryFile::Append(const std::string& line) const {
  const Descriptor file(open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (file.valid()) file.WriteAll(line + '\n');
}

}  // namespace baton::shell
