// `top`: its arithmetic, its lines for programs, and its screen.

#include <cmath>
#include <csignal>
#include <sstream>

#include "client/shell/top/frame.h"
#include "tests/client/shell/shell_test.h"
#include "tests/client/shell/terminal.h"

namespace baton::shell {
namespace {

using namespace std::chrono_literals;

Sample SampleAt(std::chrono::seconds time, std::vector<client::ServerStatus::Figure> figures) {
  const std::chrono::steady_clock::time_point at(time);
  return {.status = {"1.0", std::move(figures)}, .asked_at = at, .answered_at = at};
}

Strings LinesOf(const std::string& text) {
  Strings lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

TEST(Intervals, RatesComeFromWhatGrew) {
  Sample earlier = SampleAt(
      10s,
      {{"uptime_ms", 5000}, {"requests", 100}, {"request_us", 900}, {"commits", 7}, {"syncs", 7}});
  Sample later = SampleAt(12s, {{"uptime_ms", 7000},
                                {"requests", 300},
                                {"request_us", 100'900},
                                {"commits", 107},
                                {"syncs", 11}});
  earlier.waits = {{"sync", 9, 4, 1000us}, {"index", 9, 2, 5us}};
  later.waits = {{"sync", 99, 8, 9000us}, {"index", 99, 2, 5us}};
  const Interval interval = Between(earlier, later);
  EXPECT_FALSE(interval.restarted);
  EXPECT_EQ(interval.requests_per_s, 100);
  EXPECT_EQ(interval.commits_per_s, 50);
  EXPECT_EQ(interval.commits_per_sync, 25);
  EXPECT_EQ(interval.mean_latency, 500us);
  ASSERT_EQ(interval.waits.size(), 1);
  EXPECT_EQ(interval.waits[0].per_s, 2);
  EXPECT_EQ(interval.waits[0].mean, 2ms);
  EXPECT_EQ(Between(later, later).mean_latency, std::nullopt);
}

TEST(Intervals, RestartIsSeenEvenIfTheTotalsHavePassedTheOldOnes) {
  const Interval interval = Between(SampleAt(10s, {{"uptime_ms", 1000}, {"commits", 5}}),
                                    SampleAt(20s, {{"uptime_ms", 2000}, {"commits", 8}}));
  EXPECT_TRUE(interval.restarted);
  EXPECT_EQ(interval.commits_per_s, 4);
}

TEST(Intervals, KeyIsNotHotForItsPastOrForTheCountThatItTookOver) {
  Sample earlier = SampleAt(1s, {{"uptime_ms", 1000}});
  Sample later = SampleAt(2s, {{"uptime_ms", 2000}});
  earlier.locks.hottest = {{"cooled", 9000}, {"displaced", 500}, {"warming", 10}};
  later.locks.hottest = {{"cooled", 9000}, {"newcomer", 503}, {"warming", 50}};
  const Interval interval = Between(earlier, later);
  ASSERT_EQ(interval.hottest.size(), 2);
  EXPECT_EQ(interval.hottest[0].subject, "warming");
  EXPECT_EQ(interval.hottest[0].per_s, 40);
  EXPECT_EQ(interval.hottest[1].per_s, 3);
}

TEST(Frames, ListsShareTheRowsThatThereAre) {
  Interval interval;
  interval.hottest.assign(50, {"hot", 1});
  interval.queues.assign(50, {.key = "queued", .queue_length = 1});
  interval.waits.assign(1, {"sync", 1});
  for (std::size_t rows = 17; rows < 60; ++rows) {
    const std::string frame = Frame(interval, rows);
    EXPECT_EQ(LinesOf(frame).size(), rows);
    for (const char* const last : {"hot\n", "queued\n", "sync\n"}) {
      EXPECT_TRUE(Contains(frame, last));
    }
  }
}

TEST(Readable, AmountsAreRoundedAtTheEdgesOfTheirUnits) {
  EXPECT_EQ((Strings{ReadableSize(0), ReadableSize(1023), ReadableSize(1536),
                     ReadableSize((1 << 20) - 1), ReadableSize(UINT64_MAX)}),
            (Strings{"0B", "1023B", "1.5KiB", "1MiB", "16777216TiB"}));
  EXPECT_EQ((Strings{ReadableTime(250us), ReadableTime(999.9ms), ReadableTime(59.99s),
                     ReadableTime(200min), ReadableTime(49h)}),
            (Strings{"0.25ms", "1.0s", "1m 0s", "3h 20m", "2d 1h"}));
  EXPECT_EQ((Strings{ReadableNumber(0), ReadableNumber(0.52), ReadableNumber(999.7),
                     ReadableNumber(1234567)}),
            (Strings{"0", "0.5", "1,000", "1,234,567"}));
}

class TopOfShell : public Shell {
 protected:
  // Makes one put wait for the lock on `key`.
  void Contend(const std::string& key) {
    client::Transaction holder = Holding(key);
    LaterCommit put;
    client_.PutAsync(key, "v", put.callback());
    AwaitLockWaiters(1);
    ASSERT_OK(holder.Rollback());
    ASSERT_OK(put.Get());
  }

  // Waits for a line of JSON, after those that earlier calls passed.
  testing::AssertionResult Prints(const Process& top, const std::function<bool(Json&)>& wanted) {
    const bool found = Eventually([&] {
      const std::string out = top.out();
      for (std::size_t end = 0; (end = out.find('\n', read_)) != std::string::npos;) {
        Json line = Json::parse(out.substr(read_, end - read_));
        read_ = end + 1;
        if (wanted(line)) return true;
      }
      return false;
    });
    return found ? testing::AssertionSuccess() : testing::AssertionFailure() << top.out();
  }

 private:
  std::size_t read_ = 0;
};

TEST_F(TopOfShell, StatusGivesAmountsBothExactlyAndReadably) {
  const Strings lines = LinesOf(Baton({"status"}).out);
  const auto line = std::ranges::find_if(
      lines, [](const std::string& text) { return text.starts_with("max_value_bytes "); });
  ASSERT_NE(line, lines.end());
  EXPECT_TRUE(Contains(*line, " 2097152 "));
  EXPECT_TRUE(line->ends_with(" (2MiB)")) << *line;
  EXPECT_EQ(Answer({"status"})["max_value_bytes"], 2097152);
}

TEST_F(TopOfShell, WithoutATerminalEachIntervalIsPrinted) {
  const Transcript text = Baton({"top", "every", "100ms", "limit", "2"});
  EXPECT_EQ(text.exit, 0);
  EXPECT_EQ(std::ranges::count_if(LinesOf(text.out),
                                  [](const auto& line) { return line.starts_with("commits/s "); }),
            2);
  EXPECT_FALSE(Contains(text.out, "\x1b"));
  EXPECT_EQ(Script("top limit 2 every 100ms\ntop every 99ms\nbegin\ntop\n").Codes(),
            "ok ok INVALID_ARGUMENT ok INVALID_ARGUMENT");
  server_.Stop();
  EXPECT_EQ(Answer({"top"})["code"], "UNAVAILABLE");
}

TEST_F(TopOfShell, HottestKeysAreThoseOfTheInterval) {
  for (int i = 0; i < 24; ++i) Contend(Numbered("old", i / 2));
  Process top(CommandLine({"--json", "top", "every", "100ms"}));
  ASSERT_TRUE(Prints(top, [](Json& line) { return line["ok"] == true; }));
  Contend("new");
  EXPECT_TRUE(Prints(top, [](Json& line) { return Contains(line["hottest"].dump(), "\"new\""); }));
  EXPECT_TRUE(Prints(top, [](Json& line) { return line["hottest"].empty(); }));
  top.Signal(SIGINT);
  EXPECT_EQ(top.Wait(), 0);
  EXPECT_FALSE(Contains(top.out(), "\"old0"));

  double commits = 0;
  for (const Json& line : Transcript{.out = top.out()}.Lines()) {
    commits += line["commits_per_s"].get<double>() * line["interval_ms"].get<double>() / 1000;
  }
  EXPECT_EQ(std::lround(commits), 1);
}

TEST_F(TopOfShell, OutlastsARestart) {
  Process top(CommandLine({"--json", "top", "every", "100ms"}));
  ASSERT_TRUE(Prints(top, [](Json& line) { return line["restarted"] == false; }));
  server_.Kill();
  ASSERT_TRUE(Prints(top, [](Json& line) { return line["code"] == "UNAVAILABLE"; }));
  StartServer();
  EXPECT_TRUE(Prints(top, [](Json& line) { return line["restarted"] == true; }));
  EXPECT_TRUE(Prints(top, [](Json& line) { return line["restarted"] == false; }));
}

constexpr std::string_view kPictureStart = "\x1b[H";
constexpr std::string_view kScreenReturned = "\x1b[?25h\x1b[?1049l";

TEST_F(TopOfShell, ScreenEscapesKeysAndFollowsTheTerminalsSize) {
  const std::string key = "\x1b[2J\n" + std::string(200, 'k');
  client::Transaction holder = Holding(key);
  LaterCommit put;
  client_.PutAsync(key, "v", put.callback());
  AwaitLockWaiters(1);
  Terminal terminal(CommandLine({"top", "every", "1h"}), {});
  ASSERT_TRUE(terminal.Shows(R"("\x1b[2J\nkkk)"));
  ASSERT_TRUE(terminal.Shows("kkk...\x1b[K"));

  terminal.Resize(30, 5);
  ASSERT_TRUE(terminal.Shows(kPictureStart));
  ASSERT_TRUE(Eventually([&] { return terminal.Unsearched().ends_with("\x1b[J"); }));
  const Strings lines = LinesOf(terminal.Unsearched());
  EXPECT_EQ(lines.size(), 5);
  for (const std::string& line : lines) EXPECT_LT(line.find("\x1b[K"), 30) << line;
}

TEST_F(TopOfShell, EveryWayOutLeavesTheTerminalAsItWas) {
  for (const std::string_view keys : {"xq", "\x03", ""}) {
    Terminal terminal(CommandLine({"top"}), {});
    ASSERT_TRUE(terminal.Shows("commits/s"));
    EXPECT_FALSE(terminal.echoes());
    kill(server_.pid(), SIGSTOP);
    terminal.Type(keys);
    if (keys.empty()) terminal.process().Signal(SIGTERM);
    EXPECT_EQ(terminal.Wait(), 0);
    kill(server_.pid(), SIGCONT);
    EXPECT_TRUE(terminal.echoes());
    EXPECT_TRUE(terminal.Unsearched().ends_with(kScreenReturned));
  }
}

TEST_F(TopOfShell, AtThePromptItOutlastsARestartAndGivesTheKeyboardBack) {
  Terminal terminal(CommandLine({}), {"HOME=" + PathOf("")});
  ASSERT_TRUE(terminal.Shows("baton> "));
  terminal.Type("top e\t");
  ASSERT_TRUE(terminal.Shows("very "));
  terminal.Type("100ms\r");
  ASSERT_TRUE(terminal.Shows("commits/s"));
  server_.Kill();
  ASSERT_TRUE(terminal.Shows("Waiting for the server"));
  StartServer();
  ASSERT_TRUE(terminal.Shows("(restarted)"));
  terminal.Type("q");
  ASSERT_TRUE(terminal.Shows(kScreenReturned));
  ASSERT_TRUE(terminal.Shows("baton> "));
  terminal.Type("ping\r");
  EXPECT_TRUE(terminal.Shows("OK\n"));
}

}  // namespace
}  // namespace baton::shell
