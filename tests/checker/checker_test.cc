#include "tests/checker/checker.h"

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

namespace baton::history {
namespace {

using Kind = Anomaly::Kind;
using Kinds = std::vector<Kind>;

Get Saw(std::string key, std::string value, Position version) {
  return {std::move(key), Entry{std::move(value), version}};
}

Get Missed(std::string key) { return {std::move(key), std::nullopt}; }

// The attempts of a test all overlap in time, except across a call of Later.
class Checker : public testing::Test {
 protected:
  // A writer's `version` is also its name.
  void Commit(Position version, std::vector<Event> events) {
    history_.push_back(
        {"T" + std::to_string(version), std::move(events), true, version, now_, now_ + 1});
  }
  void Read(std::vector<Event> events) {
    history_.push_back({"R", std::move(events), true, 0, now_, now_ + 1});
  }
  void Abort(std::vector<Event> events) {
    history_.push_back({"A", std::move(events), false, 0, now_, now_ + 1});
  }
  void Later() { now_ += 2; }

  Kinds Found() const {
    Kinds kinds;
    for (const Anomaly& anomaly : FindAnomalies(history_)) kinds.push_back(anomaly.kind);
    return kinds;
  }

  // What would be found with one more reader.
  Kinds FoundWith(std::vector<Event> events) {
    Read(std::move(events));
    Kinds kinds = Found();
    history_.pop_back();
    return kinds;
  }

  History history_;
  std::int64_t now_ = 0;
};

const Kinds kNone;
const Kinds kCycle{Kind::kCycle};

TEST_F(Checker, AcceptsAnOrderOtherThanThatOfTheVersions) {
  Commit(1, {Put{"x", "1"}});
  Commit(2, {Missed("x"), Put{"y", "2"}});
  Later();
  EXPECT_EQ(FoundWith({Saw("x", "1", 1), Saw("y", "2", 2)}), kNone);
}

TEST_F(Checker, SpellsOutWriteSkew) {
  Commit(1, {Put{"x", "1"}, Put{"y", "1"}});
  Commit(2, {Saw("x", "1", 1), Put{"y", "2"}});
  Commit(3, {Saw("y", "1", 1), Put{"x", "3"}});
  EXPECT_EQ(DescribeAnomalies(history_),
            "each of these must come before the next:\n"
            "  rw: T2 read x before T3 wrote it\n"
            "  rw: T3 read y before T2 wrote it\n");
}

TEST_F(Checker, FindsALostUpdate) {
  Commit(1, {Missed("x"), Put{"x", "1"}});
  Commit(2, {Missed("x"), Put{"x", "2"}});
  EXPECT_EQ(Found(), (Kinds{Kind::kLostUpdate, Kind::kCycle}));
}

TEST_F(Checker, FindsAReadOfHalfACommit) {
  Commit(1, {Put{"x", "1"}, Put{"y", "1"}});
  EXPECT_EQ(FoundWith({Missed("x"), Saw("y", "1", 1)}), kCycle);
}

TEST_F(Checker, FindsAReadThatDoesNotRepeat) {
  Commit(1, {Put{"x", "1"}});
  EXPECT_EQ(FoundWith({Missed("x"), Saw("x", "1", 1)}), kCycle);
}

TEST_F(Checker, FindsCommitsThatSawEachOther) {
  Commit(1, {Put{"x", "1"}, Saw("y", "2", 2)});
  Commit(2, {Put{"y", "2"}, Saw("x", "1", 1)});
  EXPECT_EQ(Found(), kCycle);
}

TEST_F(Checker, FindsACycleThatOnlyAReaderCloses) {
  Commit(1, {Put{"x", "1"}});
  Commit(2, {Missed("x"), Put{"y", "2"}});
  EXPECT_EQ(Found(), kNone);
  EXPECT_EQ(FoundWith({Saw("x", "1", 1), Missed("y")}), kCycle);
}

TEST_F(Checker, AllowsAStaleReadOnlyWhileTheWriteIsUnderWay) {
  Commit(1, {Put{"x", "1"}});
  EXPECT_EQ(FoundWith({Missed("x")}), kNone);
  Later();
  Commit(2, {Put{"y", "2"}});
  Later();
  EXPECT_EQ(FoundWith({Missed("x")}), kCycle);
}

TEST_F(Checker, FindsVersionsThatRunAgainstTimeOrRepeat) {
  Commit(2, {Put{"x", "2"}});
  Later();
  Commit(1, {Put{"x", "1"}});
  EXPECT_EQ(Found(), kCycle);
  history_.pop_back();
  Commit(2, {Put{"y", "2"}});
  EXPECT_EQ(Found(), Kinds{Kind::kVersionReused});
}

TEST_F(Checker, IgnoresWhereAnAbortedAttemptWouldHaveStood) {
  Commit(1, {Missed("x"), Put{"y", "1"}});
  Abort({Missed("y"), Put{"x", "2"}});
  EXPECT_EQ(Found(), kNone);
}

TEST_F(Checker, TellsBadValuesApart) {
  Abort({Put{"x", "aborted"}});
  Commit(1, {Put{"x", "replaced"}, Put{"x", "final"}, Savepoint{"s"}, Put{"x", "undone"},
             RollBack{"s"}});
  EXPECT_EQ(FoundWith({Saw("x", "final", 1)}), kNone);
  EXPECT_EQ(FoundWith({Saw("x", "aborted", 1)}), Kinds{Kind::kAbortedRead});
  EXPECT_EQ(FoundWith({Saw("x", "replaced", 1)}), Kinds{Kind::kIntermediateRead});
  EXPECT_EQ(FoundWith({Saw("x", "undone", 1)}), Kinds{Kind::kIntermediateRead});
  EXPECT_EQ(FoundWith({Saw("x", "invented", 1)}), Kinds{Kind::kGarbageRead});
  EXPECT_EQ(FoundWith({Saw("x", "final", 7)}), Kinds{Kind::kGarbageRead});
}

TEST_F(Checker, HoldsEvenAnAbortedAttemptToItsOwnWrites) {
  Commit(1, {Put{"x", "1"}});
  Abort({Put{"x", "2"}, Saw("x", "2", 0), Savepoint{"s"}, Delete{"x"}, Missed("x"), RollBack{"s"},
         Add{"x", 5}, Saw("x", "7", 0)});
  EXPECT_EQ(Found(), kNone);
  Abort({Delete{"x"}, Saw("x", "1", 1)});
  Abort({Put{"y", "3"}, Scan{{{"y", "z"}}, {}}});
  EXPECT_EQ(Found(), (Kinds{Kind::kOwnWriteMissed, Kind::kOwnWriteMissed}));
}

TEST_F(Checker, AddsApplyInTheOrderOfVersionsAndReadNothing) {
  Commit(1, {Add{"n", 1}});
  Commit(2, {Add{"n", 10}});
  EXPECT_EQ(FoundWith({Saw("n", "11", 2)}), kNone);
  EXPECT_EQ(FoundWith({Saw("n", "10", 2)}), Kinds{Kind::kGarbageRead});
}

TEST_F(Checker, ReadOverAnOwnAddIsAReadOfWhatIsStored) {
  Commit(1, {Add{"n", 1}});
  Commit(2, {Add{"n", 10}, Saw("n", "10", 0)});
  EXPECT_EQ(Found(), kCycle);
}

TEST_F(Checker, SpellsOutPhantoms) {
  Commit(1, {Scan{{{"a", "b"}}, {}}, Put{"b1", "1"}});
  Commit(2, {Count{{"b", "c"}, 0}, Put{"a1", "2"}});
  EXPECT_EQ(DescribeAnomalies(history_),
            "each of these must come before the next:\n"
            "  rw: T1 scanned over a1 before T2 wrote it\n"
            "  rw: T2 scanned over b1 before T1 wrote it\n");
}

TEST_F(Checker, ScanVouchesOnlyAsFarAsItsLimit) {
  Commit(1, {Put{"a", "1"}, Put{"b", "1"}, Put{"c", "1"}});
  Later();
  const Item a{"a", "1", 1};
  const Item b{"b", "1", 1};
  const Item c{"c", "1", 1};
  EXPECT_EQ(FoundWith({Scan{{.limit = 2}, {a, b}}}), kNone);
  EXPECT_EQ(FoundWith({Scan{{.limit = 2, .reverse = true}, {c, b}}}), kNone);
  EXPECT_EQ(FoundWith({Scan{{.limit = 2}, {a, c}}}), kCycle);
  EXPECT_EQ(FoundWith({Scan{{.limit = 1, .reverse = true}, {b}}}), kCycle);
  EXPECT_EQ(FoundWith({Scan{{.limit = 3}, {a, b}}}), kCycle);
  EXPECT_EQ(FoundWith({Scan{{.locking = Locking::kSkipLocked}, {b}}}), kNone);

  const Kinds malformed{Kind::kMalformedScan};
  EXPECT_EQ(FoundWith({Scan{{}, {a, c, b}}}), malformed);
  EXPECT_EQ(FoundWith({Scan{{.limit = 1}, {a, b}}}), malformed);
  EXPECT_EQ(FoundWith({Scan{{{"b", "c"}}, {b, c}}}), malformed);
}

TEST_F(Checker, AbsenceMayBeAnyOfAKeysAbsencesButMustBeOne) {
  Commit(1, {Put{"x", "1"}, Put{"clock", "1"}});
  Commit(2, {Delete{"x"}, Put{"clock", "2"}});
  Commit(3, {Put{"x", "3"}, Put{"clock", "3"}});
  Commit(4, {Delete{"x"}, Put{"clock", "4"}});
  EXPECT_EQ(FoundWith({Missed("x"), Missed("clock")}), kNone);
  EXPECT_EQ(FoundWith({Missed("x"), Saw("clock", "2", 2)}), kNone);
  EXPECT_EQ(FoundWith({Missed("x"), Saw("clock", "4", 4)}), kNone);
  EXPECT_EQ(FoundWith({Missed("x"), Saw("clock", "1", 1)}), Kinds{Kind::kNoSerialOrder});
  EXPECT_EQ(FoundWith({Missed("x"), Saw("clock", "3", 3)}), Kinds{Kind::kNoSerialOrder});
}

TEST_F(Checker, TimeTellsWhichAbsenceWasSeen) {
  Commit(1, {Put{"x", "1"}});
  Commit(2, {Delete{"x"}});
  Later();
  Commit(3, {Missed("x"), Put{"y", "3"}});
  Commit(4, {Missed("y"), Put{"x", "4"}});
  Later();
  Commit(5, {Delete{"x"}});
  EXPECT_EQ(Found(), kCycle);
}

TEST_F(Checker, CountMustHaveBeenTrueAtSomeMoment) {
  Commit(1, {Put{"a", "1"}, Put{"b", "1"}});
  Commit(2, {Put{"c", "2"}, Missed("a")});
  EXPECT_EQ(FoundWith({Count{{}, 1}}), kNone);
  EXPECT_EQ(FoundWith({Count{{}, 3}}), kNone);
  EXPECT_EQ(FoundWith({Count{{}, 2}}), Kinds{Kind::kNoSerialOrder});
}

TEST_F(Checker, CountIncludesOwnWrites) {
  Commit(1, {Put{"a", "1"}, Put{"b", "1"}});
  Later();
  Commit(2, {Delete{"a"}, Put{"c", "2"}, Add{"d", 1}, Count{{}, 3}});
  EXPECT_EQ(Found(), kNone);
}

}  // namespace
}  // namespace baton::history
