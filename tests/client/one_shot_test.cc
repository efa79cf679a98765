// Ranges and nesting, through the library and a real server.

#include "tests/system/system_test.h"

namespace baton::client {
namespace {

class Applying : public SystemTest {
 protected:
  static Operation Nest(Operation operation, int depth) {
    for (; depth > 0; --depth) operation = Operation::Nested({.operations = {operation}});
    return operation;
  }

  const KeyRange jobs_ = KeyRange::Prefix("job/");
};

TEST_F(Applying, ResultsComeBackWholeOnAStreamAndInAUnaryCall) {
  Client unary({.address = server_.address(), .unary = true});
  for (Client* const client : {&client_, &unary}) {
    const Position version = Must(client->Put("job/1", "a", {.ttl = kForever})).version;
    const Condition unchanged =
        Condition::ForAll(jobs_, Condition::Version("", version, Comparison::kAtMost));
    const OneShotResult taken = Must(client->Apply(
        {.conditions = {unchanged},
         .operations = {Nest(Operation::Scan(jobs_), OneShot::kDepthMax), Operation::Clear(jobs_)},
         .else_operations = {Operation::Fail("changed")}}));

    const OperationResult* result = &taken.results.at(0);
    for (int depth = 0; depth < OneShot::kDepthMax; ++depth) {
      EXPECT_TRUE(result->succeeded);
      result = &result->results.at(0);
    }
    ASSERT_EQ(KeysOf(result->items), Strings{"job/1"});
    EXPECT_EQ(result->items[0].value, "a");
    EXPECT_EQ(result->items[0].metadata, (Metadata{version, 1}));
    EXPECT_GT(result->items[0].lifetime.left, kForever / 2.0);
    EXPECT_EQ(taken.results.at(1).count, 1U);

    ASSERT_OK(client->Put("job/2", "b"));
    EXPECT_ERROR(client->Apply({{unchanged}, {}, {Operation::Fail("changed")}}),
                 Code::kConditionFailed, "changed");
    ASSERT_OK(client->Delete("job/2"));
  }
}

TEST_F(Applying, BadStepIsRefusedAtAnyDepth) {
  Given({{"job/1", "a"}});
  const auto apply = [this](const Operation& operation) {
    return client_.Apply({.operations = {Operation::Clear(jobs_), Nest(operation, 1)}});
  };
  constexpr Code kInvalid = Code::kInvalidArgument;
  EXPECT_ERROR(apply(Operation::Clear(KeyRange::Prefix(""))), kInvalid, "empty end or prefix");
  EXPECT_ERROR(apply(Operation::Clear({"a", ""})), kInvalid, "empty end or prefix");
  EXPECT_ERROR(apply(Operation::Expire("k", std::chrono::seconds(-1))), kInvalid, "negative");
  EXPECT_ERROR(apply({.kind = Operation::Kind::kNested}), kInvalid, "no one-shot");
  EXPECT_ERROR(apply(Operation::Nested({.idempotency_id = "id"})), kInvalid, "the whole request");
  EXPECT_ERROR(apply(Nest(Operation::Get("k"), OneShot::kDepthMax)), Code::kTooLarge, "nesting");
  EXPECT_EQ(ValueOf("job/1"), "a");
}

TEST_F(Applying, WhatIsForOneShotsAloneDoomsATransaction) {
  Given({{"job/1", "a"}});
  const Operation keep{.kind = Operation::Kind::kPut, .key = "job/1", .keep_value = true};
  for (const Operation& operation : {Operation::Clear(jobs_), Operation::Nested({}), keep}) {
    Transaction transaction = client_.Begin();
    transaction.Delete("job/1");
    transaction.Queue(operation);
    // The library itself refuses what is no write, and so the commit is not the first to fail.
    const Code code = operation.writes_key() ? Code::kInvalidArgument : Code::kAborted;
    EXPECT_ERROR(transaction.Commit(), code, "only");
  }
  EXPECT_EQ(ValueOf("job/1"), "a");
}

}  // namespace
}  // namespace baton::client
