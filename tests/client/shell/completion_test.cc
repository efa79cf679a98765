#include "client/shell/completion.h"

#include <gtest/gtest.h>

#include <fstream>

#include "tests/support/temp_dir.h"

namespace baton::shell {
namespace {

using Choices = std::vector<std::string>;

Completion CompleteLine(const std::string& line) {
  return Complete(line, [](const std::string& prefix) {
    Choices keys = {"after/1", "città", "cittè", "two words/a", "two words/b", "\xff\n"};
    std::erase_if(keys, [&](const std::string& key) { return !key.starts_with(prefix); });
    return keys;
  });
}

TEST(ShellCompletion, ExtendsByWhatAllChoicesShare) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"SC", "scan "},
      {"ex", "exp"},
      {"help ro", "help rollback "},
      {"scan limit 5 r", "scan limit 5 reverse "},
      {"scan for ", "scan for update "},
      {"scan for update s", "scan for update skip locked "},
      {"begin r", "begin read "},
      {"begin read c", "begin read committed "},
      {"export out as sp", "export out as spreadsheet "},
      {"export out as r", "export out as raw-csv "},
      {"begin st", "begin strict "},
      {"watch after 7 h", "watch after 7 history "},
      {"hi", "history "},
      {"history k u", "history k until "},
      {"history k after 1h ago until 5m a", "history k after 1h ago until 5m ago "},
      {"watch k w", "watch k with previous "},
      {"clu", "cluster "},
      {"cluster t", "cluster transfer "},
      {"get k s", "get k stale "},
      {"begin read only sta", "begin read only stale "},
      {"lease g", "lease grant "},
      {"put k v d", "put k v delay "},
      {"get a", "get after/1 "},
      {"get c", "get citt"},
      {"get t", "get \"two words/"},
      {"get \"two words/b", "get \"two words/b\" "},
      {"begin lock k 'two w", "begin lock k \"two words/"},
      {R"(del "\xff)", R"(del "\xff\n" )"},
  };
  for (const auto& [line, completed] : cases) EXPECT_EQ(CompleteLine(line).line, completed);
}

TEST(ShellCompletion, OffersOnlyWhatMayStandThere) {
  EXPECT_EQ(CompleteLine("del k ").choices, (Choices{"id", "if version"}));
  EXPECT_EQ(CompleteLine("add k 1 min 0 ttl 1s ").choices, (Choices{"id", "max"}));
  EXPECT_EQ(CompleteLine("lease ").choices, (Choices{"grant", "renew", "revoke", "show"}));
  EXPECT_EQ(CompleteLine("get k at 5m ").choices, Choices{"ago"});
  EXPECT_EQ(CompleteLine("watch af").choices, (Choices{"after", "after/1"}));
  for (const char* line : {"put k a", "scan limit ", "nonsense ", "# ge", "scan limit x r"}) {
    EXPECT_EQ(CompleteLine(line).choices, Choices{}) << line;
    EXPECT_EQ(CompleteLine(line).line, line);
  }
}

TEST(ShellCompletion, KnowsFiles) {
  const TempDir directory;
  const std::string root = directory.path().string() + '/';
  std::filesystem::create_directory(root + "exports");
  std::ofstream(root + "exports/may 1.csv") << "";
  EXPECT_EQ(CompleteLine("import " + root).line, "import " + root + "exports/");
  EXPECT_EQ(CompleteLine("put k from file " + root + "exports/m").line,
            "put k from file \"" + root + "exports/may 1.csv\" ");
}

}  // namespace
}  // namespace baton::shell
