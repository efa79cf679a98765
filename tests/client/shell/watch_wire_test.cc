// The shell's watch, against a server whose history ids the test chooses.

#include "tests/client/mock_server.h"
#include "tests/client/restarting_service.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

TEST(ShellWatch, GivesAndTakesTheHistoryId) {
  RestartingService service;
  const MockServer server(service);
  const auto watch = [&server](Strings words) {
    words.insert(words.begin(), {ProgramPath("baton"), "--address", server.address()});
    Process shell(words);
    return Transcript{shell.Wait(), shell.out(), shell.err()};
  };
  const std::string id = std::to_string(RestartingService::HistoryOf(1));
  EXPECT_EQ(watch({"--json", "watch", "limit", "1"}).Lines().at(0)["history"], id);
  EXPECT_TRUE(Contains(watch({"watch", "limit", "1"}).err, "`after 1 history " + id + '`'));
  EXPECT_EQ(watch({"--json", "watch", "after", "1", "history", id}).Codes(), "ok ok HISTORY_GONE");
  EXPECT_EQ(watch({"--json", "watch", "after", "1", "history", "7"}).Codes(), "HISTORY_GONE");
}

}  // namespace
}  // namespace baton
