#include "server/access/cluster_secrets.h"

#include <gtest/gtest.h>

#include "tests/support/assertions.h"
#include "tests/support/temp_dir.h"
#include "tests/system/files.h"

namespace baton::server {
namespace {

using namespace std::string_literals;

Result<ClusterSecrets> Load(const std::string& text) {
  const TempDir files;
  WriteFile(files.path() / "secret", text);
  return ClusterSecrets::Load(files.path() / "secret");
}

TEST(ClusterSecretFile, GivesTheSameSecretsHoweverItWasSaved) {
  const std::vector expected = {ClusterSecret("0123456789abcdef"),
                                ClusterSecret("fedcba9876543210")};
  for (const char* const text :
       {"0123456789abcdef\nfedcba9876543210\n", "0123456789abcdef\rfedcba9876543210",
        "\xef\xbb\xbf 0123456789abcdef \r\n\r\n\tfedcba9876543210\r\n"}) {
    EXPECT_TRUE(Must(Load(text)).all() == expected) << text;
  }
}

TEST(ClusterSecretFile, IsRefusedWithTheCause) {
  EXPECT_ERROR(Load(" \r\n"), Code::kInvalidArgument, "it is empty");
  EXPECT_ERROR(Load("0123456789abcde\n"), Code::kInvalidArgument, "16 to 1024 characters");
  EXPECT_ERROR(Load(std::string(1025, 'x')), Code::kInvalidArgument, "16 to 1024 characters");
  EXPECT_ERROR(Load("01234567 89abcdef\n"), Code::kInvalidArgument, "has spaces");
  EXPECT_ERROR(Load("\xff\xfey\0y\0"s), Code::kInvalidArgument, "UTF-16");
}

}  // namespace
}  // namespace baton::server
