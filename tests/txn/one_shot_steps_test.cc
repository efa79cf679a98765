// What comparisons, ranges and nesting give. lock/one_shot_range_test.cc has how they are isolated.

#include <array>
#include <functional>

#include "tests/txn/engine_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class OneShotSteps : public EngineTest {
 protected:
  using Items = std::vector<Item>;

  bool Holds(const Condition& condition) const {
    return Must(db->Apply({.conditions = {condition}})).succeeded;
  }
  Result<OneShotResult> Run(std::vector<Operation> operations) const {
    return db->Apply({.operations = std::move(operations)});
  }
  OperationResult Stored(const std::string& key) const {
    return Must(Run({Operation::Get(key)})).results.at(0);
  }
  LeaseId Grant() const {
    return Must(db->Wait(db->database().lessor().Grant(1h, {&db->loop()}))).id;
  }
  Keys KeysIn(LeaseId lease) const { return Must(db->database().leases().Show(lease)).keys; }

  // A put of "k".
  static Operation PutWith(Operation put) {
    put.kind = Operation::Kind::kPut;
    put.key = "k";
    return put;
  }
  static Operation Nest(Operation operation, int depth) {
    for (; depth > 0; --depth) operation = Operation::Nested({.operations = {operation}});
    return operation;
  }

  const KeyRange p_ = KeyRange::Prefix("p");
};

TEST_F(OneShotSteps, EachComparisonOfEachThingThatAKeyHas) {
  const LeaseId lease = Grant();
  const Position created = db->Put("k", "");
  const Position version = Must(Run({PutWith({.value = "5", .lease = lease})})).commit.version;
  // Whether it holds when given one less than the key has, as much, and one more.
  const std::vector<std::pair<Comparison, std::array<bool, 3>>> table = {
      {Comparison::kEqual, {false, true, false}},   {Comparison::kNotEqual, {true, false, true}},
      {Comparison::kLess, {false, false, true}},    {Comparison::kAtMost, {false, true, true}},
      {Comparison::kGreater, {true, false, false}}, {Comparison::kAtLeast, {true, true, false}}};
  for (const auto& [is, holds] : table) {
    for (std::uint64_t i = 0; i < 3; ++i) {
      EXPECT_EQ(Holds(Condition::Version("k", version - 1 + i, is)), holds.at(i));
      EXPECT_EQ(Holds(Condition::Created("k", created - 1 + i, is)), holds.at(i));
      EXPECT_EQ(Holds(Condition::Writes("k", 1 + i, is)), holds.at(i));
      EXPECT_EQ(Holds(Condition::Lease("k", lease - 1 + i, is)), holds.at(i));
      EXPECT_EQ(Holds(Condition::Value("k", std::to_string(4 + i), is)), holds.at(i));
    }
    EXPECT_EQ(Holds(Condition::Created("absent", 0, is)), holds[1]);
    EXPECT_FALSE(Holds(Condition::Value("absent", "", is)));
  }
  EXPECT_TRUE(Holds(Condition::Value("k", "\xff", Comparison::kLess))) << "bytes have no sign";
}

TEST_F(OneShotSteps, ConditionOnARangeIsOnEachKeyOrElseOnAnAbsentOne) {
  const Condition vacant = Condition::ForAll(p_, Condition::Absent(""));
  const Condition small = Condition::ForAll(p_, Condition::Value("", "2", Comparison::kAtMost));
  db->Put("q", "9");
  db->Put("p0", "9");
  db->Delete("p0");
  EXPECT_TRUE(Holds(vacant) && !Holds(small));
  db->Put("p1", "1");
  db->Put("p3", "2");
  EXPECT_TRUE(!Holds(vacant) && Holds(small));
  db->Put("p2", "x");
  EXPECT_FALSE(Holds(small));
  EXPECT_TRUE(Holds(Condition::ForAll({"p3", "p1"}, Condition::Absent(""))));
  EXPECT_TRUE(Holds(Condition::ForAll(KeyRange::Only("p2"), Condition::Value("", "x"))));
  EXPECT_ERROR(db->Apply({{Condition::ForAll(p_, Condition::Counter("", {}))}}), Code::kNotANumber,
               "p2");
}

TEST_F(OneShotSteps, RangesShowTheOperationsBeforeThem) {
  const Position old = db->Put("p1", "old");
  for (const char* const key : {"o", "p2", "q"}) db->Put(key, "old");
  Operation suffixed = Operation::Put("p3/", "new");
  suffixed.suffix_from = 0;
  Operation last = Operation::Scan(p_, 1);
  last.reverse = last.keys_only = true;
  const OneShotResult done =
      Must(Run({Operation::Add("n", 1), suffixed, Operation::Delete("p2"), Operation::Scan(p_),
                last, Operation::Count({}), Operation::Clear(p_), Operation::Put("p4", ""),
                Operation::Count(p_), Operation::Clear(KeyRange::Only("q"))}));

  const std::string key = done.results.at(1).key;
  const Position version = done.commit.version;
  EXPECT_EQ(done.results.at(3).items, (Items{{"p1", "old", old}, {key, "new", version}}));
  EXPECT_EQ(done.results.at(4).items, (Items{{key, "", version}}));
  EXPECT_EQ(done.results.at(5).count, 5U);
  EXPECT_EQ(done.results.at(6).count, 2U);
  EXPECT_EQ(done.results.at(8).count, 1U);
  ASSERT_OK(db->Restart());
  EXPECT_EQ(KeysOf(db->Begin()->Scan({})), (Keys{"n", "o", "p4"}));
}

TEST_F(OneShotSteps, OwnWriteIsShownAsItWillBeStored) {
  const Operation put = Operation::Put("k", "1");
  const std::vector<std::vector<Operation>> writes = {{put},
                                                      {put, put},
                                                      {Operation::Add("k", 1)},
                                                      {Operation::Expire("k", 1h)},
                                                      {Operation::Delete("k"), put},
                                                      {Operation::Clear({}), put}};
  for (std::vector<Operation> operations : writes) {
    operations.insert(operations.end(), {Operation::Get("k"), Operation::Scan({})});
    const std::vector<OperationResult> results = Must(Run(operations)).results;
    const OperationResult stored = Stored("k");
    EXPECT_NE(stored.metadata.writes, 0U);
    EXPECT_EQ(results.at(results.size() - 2), stored);
    EXPECT_EQ(results.at(results.size() - 2).metadata, stored.metadata);
    EXPECT_EQ(results.back().items.at(0).metadata, stored.metadata);
  }
}

TEST_F(OneShotSteps, OverdueKeyIsInNoRange) {
  ASSERT_OK(Run({PutWith({.ttl = 1s})}));
  EXPECT_EQ(Must(Run({Operation::Count({})})).results.at(0).count, 1U);
  db->clock().Advance(1s);
  EXPECT_TRUE(Holds(Condition::ForAll({}, Condition::Absent(""))));
  EXPECT_EQ(db->Figure("expired_keys"), 1U);
}

TEST_F(OneShotSteps, PutKeepsTheValueOrTheLifetime) {
  EXPECT_ERROR(Run({PutWith({.keep_value = true})}), Code::kConditionFailed, "does not exist");
  EXPECT_ERROR(Run({PutWith({.keep_lifetime = true})}), Code::kConditionFailed, "does not exist");
  ASSERT_OK(Run({PutWith({.value = "a", .ttl = 1h})}));
  const Lifetime lifetime = Stored("k").lifetime;
  db->clock().Advance(1s);
  ASSERT_OK(Run({PutWith({.value = "b", .keep_lifetime = true})}));
  EXPECT_EQ(Stored("k").lifetime, lifetime);

  const LeaseId lease = Grant();
  ASSERT_OK(Run({PutWith({.lease = lease, .keep_value = true})}));
  EXPECT_EQ(db->Get("k"), "b");
  EXPECT_FALSE(Stored("k").lifetime);
  ASSERT_OK(Run({PutWith({.value = "c", .keep_lifetime = true})}));
  EXPECT_EQ(Stored("k").metadata.lease, lease);
  EXPECT_EQ(KeysIn(lease), Keys{"k"});
  ASSERT_OK(Run({PutWith({.keep_value = true})}));
  EXPECT_EQ(db->Get("k"), "c");
  EXPECT_EQ(KeysIn(lease), Keys{});

  ASSERT_OK(Run({PutWith({.lease = lease}), PutWith({.keep_lifetime = true})}));
  EXPECT_EQ(KeysIn(lease), Keys{"k"});
  ASSERT_OK(Run({Operation::Clear({})}));
  EXPECT_EQ(KeysIn(lease), Keys{});
}

TEST_F(OneShotSteps, NestedConditionsSeeTheDataAsItWasAndNestedOperationsAsItIs) {
  const Operation inner =
      Operation::Nested({{Condition::Absent("p1"), Condition::ForAll(p_, Condition::Absent(""))},
                         {Operation::Get("p1")},
                         {Operation::Fail("taken")}});
  const OneShotResult first = Must(Run({Operation::Put("p1", "first"), inner}));
  EXPECT_TRUE(first.results.at(1).succeeded);
  EXPECT_EQ(first.results.at(1).results,
            (std::vector<OperationResult>{{"first", first.commit.version}}));
  EXPECT_ERROR(Run({Operation::Put("p1", "second"), inner}), Code::kConditionFailed, "taken");
  EXPECT_EQ(db->Get("p1"), "first");
}

TEST_F(OneShotSteps, WhatMakesNoSenseIsRefusedEvenInABranchThatWouldNotRun) {
  const auto refused = [this](const OneShot& inner, std::string_view cause) {
    const OneShot outer{.else_operations = {Operation::Nested(inner)}};
    return HasCode(db->Apply(outer), Code::kInvalidArgument, cause);
  };
  EXPECT_TRUE(refused({{Condition::ForAll(p_, Condition::Exists("k"))}}, "not on both"));
  EXPECT_TRUE(refused({{{.key = "k", .comparison = Comparison::kLess}}}, "no comparison"));
  EXPECT_TRUE(refused({{}, {PutWith({.value = "v", .keep_value = true})}}, "cannot give one"));
  EXPECT_TRUE(refused({{}, {PutWith({.ttl = 1s, .keep_lifetime = true})}}, "cannot give one"));
  EXPECT_TRUE(refused({{}, {PutWith({.suffix_from = 0})}}, "not an earlier add"));
  for (const Operation& operation :
       {Operation::Clear(p_), Operation::Fail(""), PutWith({.keep_value = true})}) {
    EXPECT_ERROR(Write(db->Begin(), operation), Code::kInvalidArgument, "only");
  }
}

TEST_F(OneShotSteps, RangesAndNestingAreBounded) {
  EXPECT_ERROR(Run({Nest(Operation::Get("k"), OneShot::kDepthMax + 1)}), Code::kTooLarge,
               "nesting");
  Reconfigure([](DatabaseOptions& options) {
    options.limits.transaction_keys = 4;
    options.limits.one_shot_reply_bytes = 500;
  });
  for (int i = 0; i < 17; ++i) db->Put("p" + std::to_string(i), "");
  const Operation count = Operation::Count(p_);
  EXPECT_ERROR(Run({Nest(count, 4)}), Code::kTooLarge);
  EXPECT_OK(Run({count, count, count}));
  EXPECT_ERROR(Run({count, count, count, count}), Code::kTooLarge, "64 keys in all");
  EXPECT_OK(Run({Operation::Scan(p_, 5)}));
  EXPECT_ERROR(Run({Operation::Scan(p_)}), Code::kTooLarge, "reply");
  EXPECT_ERROR(Run({Operation::Clear(p_)}), Code::kTooLarge);
  const Operation clear = Operation::Clear({"p6", "q"});
  const OneShot too_many{.operations = {clear, Operation::Put("a", "")}, .idempotency_id = "id"};
  EXPECT_ERROR(db->Apply(too_many), Code::kTooLarge);
  EXPECT_EQ(Must(Run({clear})).results.at(0).count, 4U);
  EXPECT_ERROR(db->Apply(too_many), Code::kTooLarge) << "a repeat gets the first answer";
}

TEST_F(OneShotSteps, RepeatGetsWhatWasScannedAndNestedThoughTheDataHasChanged) {
  db->Put("p1", "old");
  const OneShot request{
      .operations = {PutWith({.value = "new", .ttl = 1h}), Operation::Scan({}),
                     Operation::Nested({{Condition::Exists("k")}, {}, {Operation::Count({})}}),
                     Operation::Nested({}), Nest(Operation::Scan({}), OneShot::kDepthMax),
                     Operation::Clear(p_)},
      .idempotency_id = "id"};
  const OneShotResult first = Must(db->Apply(request));
  db->Put("p2", "later");
  ASSERT_OK(db->Restart());
  const OneShotResult repeat = Must(db->Apply(request));
  EXPECT_TRUE(repeat.commit.replayed);
  EXPECT_EQ(repeat.results, first.results);
  ASSERT_EQ(repeat.results.at(1).items.size(), 2U);
  EXPECT_EQ(repeat.results.at(1).items[0].metadata, (Metadata{first.commit.version, 1}));
  EXPECT_EQ(db->Get("p2"), "later");
}

TEST_F(OneShotSteps, RepeatMustMatchInEveryField) {
  db->Put("k", "");
  const OneShot inner{{Condition::ForAll(p_, Condition::Writes("", 0))},
                      {Operation::Scan(p_), PutWith({})}};
  const auto apply = [this](const OneShot& nested) {
    return db->Apply({.operations = {Operation::Nested(nested)}, .idempotency_id = "id"});
  };
  ASSERT_OK(apply(inner));
  const std::vector<std::function<void(OneShot&)>> changes = {
      [](OneShot& other) { other.conditions[0].comparison = Comparison::kAtMost; },
      [](OneShot& other) { other.conditions[0].kind = Condition::Kind::kLease; },
      [](OneShot& other) { other.conditions[0].range->end = "r"; },
      [](OneShot& other) { other.operations[0].kind = Operation::Kind::kCount; },
      [](OneShot& other) { other.operations[0].range.start = "o"; },
      [](OneShot& other) { other.operations[0].limit = 1; },
      [](OneShot& other) { other.operations[0].reverse = true; },
      [](OneShot& other) { other.operations[0].keys_only = true; },
      [](OneShot& other) { other.operations[1].keep_value = true; },
      [](OneShot& other) { other.operations[1].keep_lifetime = true; }};
  for (const auto& change : changes) {
    OneShot other = inner;
    change(other);
    EXPECT_ERROR(apply(other), Code::kInvalidArgument, "different request");
  }
  EXPECT_TRUE(Must(apply(inner)).commit.replayed);
}

}  // namespace
}  // namespace baton
