// The front end's parts that need no server.

#include <random>

#include "server/access/authorize.h"
#include "server/available_memory.h"
#include "server/incoming.h"
#include "server/monitoring/request_stats.h"
#include "server/poller.h"
#include "server/quota.h"
#include "server/read_timing.h"
#include "tests/server/server_test.h"
#include "tests/support/seed.h"
#include "txn/lock/retry_token.h"

namespace baton::server {
namespace {

TEST(KeySets, AgreeWithTheirPrefixesOnKeysAndRanges) {
  // The first two bytes are neighbours, and the last has no successor.
  const std::string alphabet = "ab\xff";
  Strings words = {""};
  for (std::size_t i = 0; words[i].size() < 2; ++i) {
    for (const char letter : alphabet) words.push_back(words[i] + letter);
  }
  // With these, every gap between two words has a key in it.
  Strings keys = words;
  for (const std::string& word : words) keys.insert(keys.end(), {word + "c", word + '\0'});

  std::mt19937_64 random(TestSeed());
  for (int round = 0; round < 100; ++round) {
    Strings prefixes(random() % 4);
    for (std::string& prefix : prefixes) prefix = words[random() % words.size()];
    const KeySet set(prefixes);
    const auto granted = [&](const std::string& key) {
      return std::ranges::any_of(prefixes,
                                 [&](const auto& prefix) { return key.starts_with(prefix); });
    };
    for (const std::string& key : keys) ASSERT_EQ(set.Contains(key), granted(key));
    for (const std::string& start : words) {
      for (const std::string& end : words) {
        const KeyRange range{start, end};
        const auto allowed = [&](const auto& key) { return !range.Contains(key) || granted(key); };
        ASSERT_EQ(set.Covers(range), std::ranges::all_of(keys, allowed));
      }
    }
  }
}

TEST(Redaction, LeavesOnlyWhatThePrincipalMayReadOrLock) {
  const Principal principal{"app", KeySet({"own/", "seen/"}), KeySet({"own/"})};
  const Strings keys = {"own/1", "secret", "seen/1"};
  const Status told = Redact(
      principal, {Code::kConflict, R"("secret" changed)", {keys, RetryToken{{}, keys}.Encode()}});
  EXPECT_EQ(told.code(), Code::kConflict);
  EXPECT_EQ(told.message().find("secret"), std::string::npos);
  EXPECT_EQ(told.details().keys, (Strings{"own/1", "seen/1"}));
  EXPECT_EQ(Must(RetryToken::Decode(told.details().retry_token)).keys, Strings{"own/1"});
}

TEST(Shares, GreedyOnesInTurnLeaveSomethingForModestOnes) {
  Usage usage{};
  Ledger ledger(usage);
  std::vector<std::shared_ptr<Share>> shares;
  for (const int expected : {500, 250, 125, 4, 4}) {
    Share& share = *shares.emplace_back(ledger.ShareOf(std::to_string(shares.size())));
    while (share.Allows(Resource::kCalls, 1000)) share.Add(Resource::kCalls, 1);
    EXPECT_EQ(share.held(Resource::kCalls), expected);
  }
  EXPECT_EQ(ledger.ShareOf("0"), shares.front());

  // Another worker sees what has been published.
  Ledger other(usage);
  ledger.Publish();
  EXPECT_TRUE(other.ShareOf("new")->Allows(Resource::kCalls, 884));
  EXPECT_FALSE(other.ShareOf("new")->Allows(Resource::kCalls, 883));
}

TEST(Decoding, BulkyApplyIsSetAsideAndTheRestIsAsProtobufHasIt) {
  v1::Request request;
  request.set_id(7);
  request.set_timeout_ms(9);
  request.mutable_apply()->add_operations()->mutable_put()->set_value(
      std::string(kBulkyBytes, 'v'));
  Incoming incoming;
  ASSERT_OK(incoming.Decode(request.SerializeAsString()));
  EXPECT_TRUE(std::get<OneShot>(incoming.arguments).operations.empty());
  EXPECT_EQ(incoming.bulky_apply, request.apply().SerializeAsString());
  EXPECT_TRUE(incoming.id == 7 && incoming.timeout_ms == 9 && incoming.verb == v1::Request::kApply);

  // Of two operations the last counts. Running the first would be running it unauthorized.
  v1::Request ping;
  ping.mutable_ping();
  Incoming both;
  ASSERT_OK(both.Decode(request.SerializeAsString() + ping.SerializeAsString()));
  EXPECT_TRUE(both.verb == v1::Request::kPing && both.bulky_apply.empty());

  for (const char* const tail : {"\x0a", "\x0a\x05x", "\x0b", "\x08\xff", "\x02"}) {
    EXPECT_ERROR(Incoming().Decode(request.SerializeAsString() + tail), Code::kInvalidArgument);
  }
}

TEST(Decoding, BeginOfCountlessKeysIsRefusedUndecoded) {
  v1::Request request;
  request.set_id(7);
  for (std::size_t i = 0; i <= wire::kLockKeysMax; ++i) request.mutable_begin()->add_lock_keys("k");
  Incoming incoming;
  ASSERT_OK(incoming.Decode(request.SerializeAsString()));
  EXPECT_ERROR(incoming.refusal, Code::kTooLarge, "65536 keys");
  EXPECT_TRUE(incoming.id == 7 && incoming.verb == v1::Request::kBegin);
  EXPECT_TRUE(std::holds_alternative<std::monostate>(incoming.arguments));
}

TEST(Polling, GoesOnOnlyWhileEventsComeWithinItsWindowAndTheCoreIsFree) {
  using namespace std::chrono_literals;
  const Instant start = Instant() + 1s;
  PollPolicy policy(100us);
  policy.NoteWait(1us);  // Such as the end of a write, which says nothing of the clients.
  EXPECT_FALSE(policy.ShouldPoll(start, start));
  policy.NoteWait(50us);
  EXPECT_TRUE(policy.ShouldPoll(start, start + 99us));
  EXPECT_FALSE(policy.ShouldPoll(start, start + 100us));

  policy.NotePoll(start, start + 2ms);
  EXPECT_FALSE(policy.ShouldPoll(start + 60ms, start + 60ms));
  EXPECT_TRUE(policy.ShouldPoll(start + 70ms, start + 70ms));
  policy.NoteWait(100us);
  EXPECT_FALSE(policy.ShouldPoll(start + 70ms, start + 70ms));

  PollPolicy off(0us);
  off.NoteWait(5us);
  EXPECT_FALSE(off.ShouldPoll(start, start));
}

TEST(ReadingAhead, HoldsRepliesOnlyBrieflyAndSeldomLooksInVain) {
  using namespace std::chrono_literals;
  const Instant start;
  ReadAhead ahead;
  EXPECT_TRUE(ahead.ShouldLook(start));
  ahead.NoteLook(true);
  EXPECT_TRUE(ahead.ShouldLook(start + 200us));
  ahead.NoteLook(true);
  EXPECT_FALSE(ahead.ShouldLook(start + 250us));

  int looks = 0;
  for (int batch = 0; batch < 6400; ++batch) {
    ahead.NoteWrite();
    if (!ahead.ShouldLook(start)) continue;
    ahead.NoteLook(false);
    ++looks;
  }
  EXPECT_NEAR(looks, 100, 10);
}

TEST(ReadingLate, IsOnlyForAClientThatHasBeenAwaitingQuickReplies) {
  using namespace std::chrono_literals;
  ReadLate late;
  const auto waits_in = [&late](int requests, std::optional<std::chrono::nanoseconds> took) {
    int waits = 0;
    for (int i = 0; i < requests; ++i) {
      waits += late.ShouldWait() ? 1 : 0;
      late.NoteReply(took);
    }
    return waits;
  };
  EXPECT_EQ(waits_in(4, 100us), 0);
  EXPECT_EQ(waits_in(160, 100us), 150);
  EXPECT_EQ(waits_in(100, std::nullopt), 1);
  EXPECT_EQ(waits_in(100, 5ms), 0);
}

TEST(RequestCounts, HaveAPlaceForEveryOperationAndCode) {
  const auto& operations = *v1::Request::descriptor()->FindOneofByName("operation");
  for (int i = 0; i < operations.field_count(); ++i) {
    EXPECT_LT(operations.field(i)->number(), RequestStats::kOperations);
  }
  EXPECT_EQ(v1::ErrorCode_ARRAYSIZE, RequestStats::kCodes);
}

TEST(AvailableMemory, IsTheLeastOfTheMachineAndTheControlGroups) {
  const TempDir root;
  const auto given = [&root](const Path& file, const std::string& text) {
    std::filesystem::create_directories((root.path() / file).parent_path());
    WriteFile(root.path() / file, text);
  };
  const std::uint64_t machine = AvailableMemory(root.path());
  given("proc/self/cgroup", "0::/slice/unit\n");
  given("sys/fs/cgroup/slice/unit/memory.max", "max\n");
  EXPECT_EQ(AvailableMemory(root.path()), machine);
  given("sys/fs/cgroup/slice/memory.max", "3000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 3000);

  given("proc/self/cgroup", "5:cpu:/slice\n4:memory:/docker/abc\n");
  given("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(AvailableMemory(root.path()), 5000);
}

}  // namespace
}  // namespace baton::server
