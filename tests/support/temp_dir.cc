#include "tests/support/temp_dir.h"

#include <cstdlib>
#include <string>

#include "baton/check.h"

namespace baton {

TempDir::TempDir() {
  std::string name = std::filesystem::temp_directory_path() / "baton-test-XXXXXX";
  BATON_CHECK(mkdtemp(name.data()) != nullptr);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace baton
