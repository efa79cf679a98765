// Reads of the past, histories and compaction, through the library and the real server.

#include "base/units.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

class ThePast : public SystemTest {
 protected:
  Position Write(const std::string& key, const std::string& value) {
    return Must(client_.Put(key, value)).version;
  }

  std::string ValueAt(const std::string& key, Position version) {
    return Shown(client_.GetAt(key, When::Version(version)));
  }

  std::vector<KeyEvent> EventsOf(const HistoryOptions& options) {
    std::vector<KeyEvent> events;
    for (Result<KeyEvent>& event : client_.History(options)) {
      events.push_back(Must(std::move(event)));
    }
    return events;
  }

  // Each change as "KEY BEFORE>AFTER".
  Strings StepsOf(const HistoryOptions& options) {
    Strings steps;
    for (const KeyEvent& event : EventsOf(options)) {
      steps.push_back(event.key + " " + (event.previous ? event.previous->value : "-") + ">" +
                      (event.kind == KeyEvent::Kind::kPut ? event.value : "-"));
    }
    return steps;
  }

  Status FailureOf(const HistoryOptions& options, const CallOptions& call = {}) {
    for (const Result<KeyEvent>& event : client_.History(options, call)) {
      if (!event.ok()) return event.status();
    }
    return {};
  }
};

TEST_F(ThePast, GetScanAndCountShowEachVersionEvenAfterARestart) {
  const Position one = Write("a", "1");
  const Position both = Write("b", "1");
  const Position two = Write("a", "2");
  const Position gone = Must(client_.Delete("a")).version;
  for (int start = 0; start < 2; ++start) {
    EXPECT_EQ(ValueAt("a", one), "1");
    EXPECT_EQ(ValueAt("a", two - 1), "1");
    EXPECT_EQ(ValueAt("a", two), "2");
    EXPECT_EQ(ValueAt("a", gone), kAbsent);
    EXPECT_EQ(ValueAt("b", one), kAbsent);
    EXPECT_EQ(KeysOf(client_.Scan({.at = When::Version(both)})), (Strings{"a", "b"}));
    const Tally tally = Must(client_.CountAt({}, When::Version(two)));
    EXPECT_EQ(tally.count, 2);
    EXPECT_EQ(tally.version, two);
    EXPECT_EQ(Must(client_.GetAt("a", When::Version(two))).value().metadata,
              (Metadata{.created = one, .writes = 2}));
    server_.Stop();
    StartServer();
  }
  Client unary({.address = server_.address(), .unary = true});
  EXPECT_EQ(Shown(unary.GetAt("a", When::Version(one))), "1");
}

TEST_F(ThePast, TimeOfAChangeNamesIt) {
  Write("k", "old");
  const UnixMillis time = EventsOf({.key = "k"}).at(0).time;
  ASSERT_TRUE(Eventually([&] {
    Write("clock", "");
    return EventsOf({.key = "clock", .limit = 1}).at(0).time > time;
  }));
  Write("k", "new");
  EXPECT_EQ(Shown(client_.GetAt("k", When::Time(time))), "old");
  EXPECT_EQ(Shown(client_.GetAt("k", When::Ago(0ms))), "new");
}

TEST_F(ThePast, PagesOfAScanShareOneVersion) {
  Strings keys;
  Position version = 0;
  for (int i = 0; i < 6; ++i) {
    version = Write(keys.emplace_back(Numbered("k", i)), std::string(kMiB / 2, 'v'));
  }
  ASSERT_OK(client_.Clear(kAllKeys));
  const When at = When::Version(version);
  EXPECT_EQ(KeysOf(client_.Scan({.at = at})), keys);
  EXPECT_EQ(KeysOf(client_.Scan({.limit = 5, .reverse = true, .at = at})),
            Strings(keys.rbegin(), keys.rend() - 1));
  Strings iterated;
  Cursor cursor = client_.Iterate({.at = at});
  for (Result<Item>& item : cursor) iterated.push_back(Must(std::move(item)).key);
  EXPECT_EQ(iterated, keys);
  EXPECT_EQ(cursor.version(), version);

  ScanOptions moving{.at = When::Ago(1min)};
  ASSERT_TRUE(NextPage({.items = {{.key = "k"}}, .more = true, .version = version}, moving));
  EXPECT_EQ(moving.at, at);
}

TEST_F(ThePast, ReadOnlyTransactionReadsIt) {
  const Position then = Write("a", "1");
  Given({{"a", "2"}, {"b", "2"}});
  const TransactionOptions options{.read_only = true, .at = When::Version(then)};
  Transaction reader = client_.Begin(options);
  EXPECT_EQ(Must(reader.Start()).version, then);
  EXPECT_EQ(Shown(reader.Get("a")), "1");
  EXPECT_EQ(KeysOf(reader.Scan({})), Strings{"a"});
  EXPECT_EQ(Must(reader.Commit()).version, then);

  std::uint64_t count = 0;
  const auto body = [&](Transaction& transaction) {
    count = Must(transaction.Count({})).count;
    return Status();
  };
  EXPECT_OK(client_.Run(body, {.transaction = options}).commit);
  EXPECT_EQ(count, 1);
}

TEST_F(ThePast, HistoryOfAKeyIsNewestFirstAndOfARangeInCommitOrder) {
  Client shop({.address = server_.address(), .label = "shop"});
  const Position first = Write("p/a", "1");
  const Position second = Must(shop.Put("p/a", "2")).version;
  const Position third = Write("p/b", "3");
  ASSERT_OK(client_.Delete("p/a"));
  Write("q", "4");

  const KeyRange range = KeyRange::Prefix("p/");
  EXPECT_EQ(StepsOf({.key = "p/a"}), (Strings{"p/a 2>-", "p/a 1>2", "p/a ->1"}));
  EXPECT_EQ(StepsOf({.key = "p/a", .limit = 1}), Strings{"p/a 2>-"});
  EXPECT_EQ(StepsOf({.key = "never"}), Strings{});
  EXPECT_EQ(StepsOf({.range = range}), (Strings{"p/a ->1", "p/a 1>2", "p/b ->3", "p/a 2>-"}));
  EXPECT_EQ(StepsOf({.range = range, .after = When::Version(first), .until = When::Version(third)}),
            (Strings{"p/a 1>2", "p/b ->3"}));

  const std::vector<KeyEvent> by_shop = EventsOf({.writer = "shop"});
  ASSERT_EQ(by_shop.size(), 1);
  EXPECT_EQ(by_shop[0].writer, "shop");
  EXPECT_EQ(by_shop[0].version, second);
  EXPECT_EQ(by_shop[0].previous.value().version, first);
}

TEST_F(ThePast, LongHistoryComesWholeAndCanBeStopped) {
  std::vector<Position> written(8);
  for (Position& version : written) version = Write("k", std::string(kMiB / 2, 'v'));
  std::vector<Position> listed;
  for (const KeyEvent& event : EventsOf({})) listed.push_back(event.version);
  EXPECT_EQ(listed, written);

  std::stop_source stop;
  stop.request_stop();
  EXPECT_ERROR(FailureOf({}, {.stop = stop.get_token()}), Code::kAborted);
}

TEST_F(ThePast, WatchGivesThePreviousValueOnRequest) {
  const Position before = Write("k", "old");
  Write("k", "new");
  for (const bool with_previous : {false, true}) {
    Watcher watcher = Must(client_.Watch({}, {.after = before, .with_previous = with_previous}));
    Changes changes;
    while (changes.events.empty()) changes = Must(watcher.Next());
    EXPECT_EQ(Shown(changes.events[0].previous), with_previous ? "old" : kAbsent);
  }
}

TEST_F(ThePast, CompactionRaisesTheFloor) {
  const Position old = Write("k", "secret");
  const Position floor = Write("k", "public");
  Write("k", "latest");
  EXPECT_EQ(Must(client_.admin().Compact(floor)), floor);
  EXPECT_EQ(Must(client_.admin().Compact(old)), floor);
  EXPECT_EQ(ValueAt("k", floor), "public");
  EXPECT_ERROR(client_.GetAt("k", When::Version(old)), Code::kHistoryGone);
  EXPECT_ERROR(client_.Scan({.at = When::Version(old)}), Code::kHistoryGone);
  EXPECT_ERROR(FailureOf({.key = "k", .after = When::Version(old)}), Code::kHistoryGone);
  EXPECT_EQ(StepsOf({.key = "k"}), Strings{"k public>latest"});
}

TEST_F(ThePast, BadRequestsAreRefusedWithTheCause) {
  const When now = When::Version(Write("k", ""));
  const When future = When::Version(now.version + kGiB);
  EXPECT_ERROR(client_.GetAt("k", future), Code::kOutOfRange);
  EXPECT_ERROR(client_.admin().Compact(future.version), Code::kOutOfRange);
  EXPECT_ERROR(client_.Begin({.at = now}).Start(), Code::kInvalidArgument);
  EXPECT_ERROR(client_.Begin().Scan({.at = now}), Code::kInvalidArgument);
  EXPECT_ERROR(FailureOf({.key = "k", .range = KeyRange::Prefix("p")}), Code::kInvalidArgument,
               "not of both");

  const When negative = When::Ago(-1s);
  for (const Status& outcome :
       {client_.GetAt("k", negative).status(), client_.CountAt({}, negative).status(),
        client_.Scan({.at = negative}).status(),
        (*client_.Iterate({.at = negative}).begin()).status(),
        client_.Begin({.read_only = true, .at = negative}).Start().status(),
        FailureOf({.after = negative}), FailureOf({.until = negative})}) {
    EXPECT_ERROR(outcome, Code::kInvalidArgument, "-1000ms is negative");
  }
}

}  // namespace
}  // namespace baton::client
