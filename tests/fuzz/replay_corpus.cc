// Stands in for libFuzzer: gives a fuzz target each file of a directory.

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  int inputs = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(argc == 2 ? argv[1] : "", ignored)) {
    std::cerr << entry.path() << '\n';
    std::ifstream file(entry.path(), std::ios::binary);
    const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    ++inputs;
  }
  return inputs > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
