#pragma once

// Whole files on the real disk.

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace baton {

// Empty if there is no such file.
inline std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return bytes.str();
}

inline void WriteFile(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path) << bytes;
}

}  // namespace baton
