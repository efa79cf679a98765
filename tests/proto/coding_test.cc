// Holds our encoding of requests and responses to protobuf's. The messages are made by reflection,
// so a field that is added to the contract fails here until it has been coded.

#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "base/error.h"
#include "proto/convert.h"
#include "proto/fields.h"
#include "proto/request.h"
#include "proto/response.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"

namespace baton::wire {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int kRounds = 8000;

class Maker {
 public:
  template <typename M>
  M Make() {
    M message;
    Fill(message);
    return message;
  }

  bool OneIn(std::uint64_t chances) { return random_() % chances == 0; }

 private:
  void Fill(Message& message, int depth = 0) {
    if (depth > 8) return;  // Some messages have their own kind as fields.
    const auto& type = *message.GetDescriptor();
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      // The last of a oneof wins, so this gives each the same chance.
      const bool chosen =
          field.real_containing_oneof() != nullptr ? OneIn(field.index_in_oneof() + 1) : OneIn(2);
      for (int n = field.is_repeated() ? 2 : 1; chosen && n > 0; --n) Set(message, field, depth);
    }
  }

  void Set(Message& message, const FieldDescriptor& field, int depth) {
    const auto& access = *message.GetReflection();
    const std::uint64_t number = random_() >> (OneIn(4) ? 0 : 32 + random_() % 32);
    // On both sides of where a length takes a second byte, and a third.
    std::size_t longest = OneIn(4) ? 140 : 3;
    if (OneIn(50)) longest = 20'000;
    const std::string text(random_() % longest, static_cast<char>('a' + random_() % 26));
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Fill(field.is_repeated() ? *access.AddMessage(&message, &field)
                                        : *access.MutableMessage(&message, &field),
                    depth + 1);
      case FieldDescriptor::CPPTYPE_STRING:
        return field.is_repeated() ? access.AddString(&message, &field, text)
                                   : access.SetString(&message, &field, text);
      case FieldDescriptor::CPPTYPE_ENUM:
        return access.SetEnumValue(
            &message, &field, static_cast<int>(random_() % (field.enum_type()->value_count() + 1)));
      case FieldDescriptor::CPPTYPE_BOOL:
        return access.SetBool(&message, &field, true);
      case FieldDescriptor::CPPTYPE_UINT32:
        return access.SetUInt32(&message, &field, number);
      case FieldDescriptor::CPPTYPE_INT64:
        return access.SetInt64(&message, &field, static_cast<std::int64_t>(number));
      default:
        return access.SetUInt64(&message, &field, number);
    }
  }

  std::mt19937_64 random_{TestSeed()};
};

std::string BodyOf(Verb verb, const Arguments& arguments) {
  if (const auto* get = std::get_if<Get>(&arguments)) {
    return EncodeGet(get->key, get->locking, get->at, get->stale);
  }
  if (const auto* write = std::get_if<Write>(&arguments)) {
    EXPECT_EQ(VerbOf(write->operation), verb);
    return EncodeWrite(write->operation, write->idempotency_id, write->idempotency);
  }
  if (const auto* mget = std::get_if<MGet>(&arguments)) {
    return EncodeMGet(mget->keys, mget->at, mget->stale);
  }
  if (const auto* lookup = std::get_if<LookUpId>(&arguments)) return EncodeLookUpId(lookup->id);
  if (const auto* scan = std::get_if<ScanOptions>(&arguments)) return EncodeScan(*scan);
  if (const auto* range = std::get_if<Range>(&arguments)) {
    if (verb == v1::Request::kUsage) return EncodeUsage(range->keys, range->depth);
    return verb == v1::Request::kClear ? EncodeClear(range->keys)
                                       : EncodeCount(range->keys, range->at);
  }
  if (const auto* begin = std::get_if<TransactionOptions>(&arguments)) return EncodeBegin(*begin);
  if (const auto* apply = std::get_if<OneShot>(&arguments)) return EncodeApply(*apply);
  if (const auto* point = std::get_if<Savepoint>(&arguments)) return EncodeSavepoint(point->name);
  if (const auto* stop = std::get_if<Interrupt>(&arguments)) return EncodeInterrupt(stop->id);
  if (const auto* grant = std::get_if<LeaseGrant>(&arguments)) return EncodeLeaseGrant(grant->ttl);
  if (const auto* lease = std::get_if<Lease>(&arguments)) {
    return verb == v1::Request::kLeases ? EncodeLeases(lease->id) : EncodeLease(lease->id);
  }
  return {};
}

Result<std::string> BodyOf(const Writes& writes) {
  std::string body;
  for (WritesReader reader(writes); reader.Next();) {
    BATON_TRY(reader.status());
    const Operation& write = reader.operation();
    if (!write.writes_key()) return Status(Code::kInvalidArgument, "not a write");
    AppendToWrites(body, write);
  }
  if (writes.result) AppendResult(body, *writes.result);
  return body;
}

// Through our decoder and our encoder, and back through protobuf's decoder.
Result<v1::Request> Recode(std::string_view bytes) {
  Envelope envelope;
  Submessage body;
  if (!DecodeEnvelope(bytes, envelope, body)) return NotA("request");
  Arguments arguments;
  if (Status read = DecodeArguments(envelope.verb, body.bytes(), arguments); !read.ok()) {
    return read;
  }
  const auto* const writes = std::get_if<Writes>(&arguments);
  const Result<std::string> encoded = writes ? BodyOf(*writes) : BodyOf(envelope.verb, arguments);
  BATON_TRY(encoded);
  std::string batch;
  AppendToBatch(batch, envelope, *encoded);
  EXPECT_LE(batch.size(), encoded->size() + kEnvelopeBytesMax);
  v1::RequestBatch parsed;
  EXPECT_OK(Parse(batch, parsed));
  return parsed.requests().at(0);
}

// Our types hold a prefix as bounds.
void FoldPrefix(auto& with) { *with.mutable_range() = ToWire(FromWire(with.range())); }

// For a request or an operation. `all` means nothing to a count.
void FoldPrefixes(auto& one) {
  if (one.has_scan()) FoldPrefix(*one.mutable_scan());
  if (one.has_count()) FoldPrefix(*one.mutable_count());
  if (one.has_count()) one.mutable_count()->clear_all();
  if (one.has_clear()) FoldPrefix(*one.mutable_clear());
}

// A one-shot's scan has no pages, and we never send its clear as `all`.
void FoldSteps(v1::ApplyRequest& apply) {
  for (v1::Condition& condition : *apply.mutable_conditions()) {
    if (condition.has_range()) FoldPrefix(condition);
  }
  for (auto* const operations : {apply.mutable_operations(), apply.mutable_else_operations()}) {
    for (v1::Operation& operation : *operations) {
      FoldPrefixes(operation);
      if (operation.has_scan()) operation.mutable_scan()->clear_continues();
      if (operation.has_clear()) operation.mutable_clear()->clear_all();
      if (operation.has_nested()) FoldSteps(*operation.mutable_nested());
    }
  }
}

// Options that say nothing are left out.
void DropEmptyIdempotency(Message& message) {
  const auto& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* const field : fields) {
    if (field->message_type() == v1::IdempotencyOptions::descriptor()) {
      if (access.GetMessage(message, field).ByteSizeLong() == 0) access.ClearField(&message, field);
    } else if (field->message_type() != nullptr) {
      if (!field->is_repeated()) DropEmptyIdempotency(*access.MutableMessage(&message, field));
      for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
        DropEmptyIdempotency(*access.MutableRepeatedMessage(&message, field, i));
      }
    }
  }
}

v1::Request WithoutPrefix(v1::Request request) {
  DropEmptyIdempotency(request);
  FoldPrefixes(request);
  if (request.has_usage()) FoldPrefix(*request.mutable_usage());
  if (request.has_apply()) FoldSteps(*request.mutable_apply());
  return request;
}

TEST(WireCoding, RequestsMeanWhatProtobufMakesOfThem) {
  const std::string unknown =
      Encoded([](FieldWriter& out) {
        out.Number(99, 1);
        out.Number(v1::Request::kGet, 1);  // A known number, in another encoding.
        out.Bytes(v1::Request::kTimeoutMsFieldNumber, "x");
      }) +
      "\xa1\x06"
      "12345678"
      "\xa5\x06"
      "1234"
      "\xa3\x06\x08\x07\x1b\x12\x01x\x1c\xa4\x06";  // A group with known numbers, and another in
                                                    // it.
  Maker maker;
  std::map<Verb, int> accepted;
  for (int round = 0; round < kRounds; ++round) {
    std::string bytes = maker.Make<v1::Request>().SerializeAsString();
    if (maker.OneIn(4)) bytes += unknown;
    // Two messages in a row are one, in which fields are merged or replaced.
    if (maker.OneIn(2)) bytes += maker.Make<v1::Request>().SerializeAsString();
    v1::Request expected;
    ASSERT_OK(Parse(bytes, expected));
    expected.DiscardUnknownFields();

    const Result<v1::Request> recoded = Recode(bytes);
    ASSERT_EQ(recoded.status().ToString(),
              Recode(expected.SerializeAsString()).status().ToString());
    ASSERT_EQ(recoded.status().message().find("not a valid"), std::string::npos);
    if (!recoded.ok()) continue;
    ++accepted[expected.operation_case()];
    ASSERT_EQ(recoded->SerializeAsString(), WithoutPrefix(expected).SerializeAsString())
        << expected.DebugString();
  }
  EXPECT_EQ(accepted.size(),
            v1::Request::descriptor()->FindOneofByName("operation")->field_count());
}

// A whole Apply made at random is seldom valid, so this has one step in each.
template <typename Step>
void ExpectEachKindOfStepRecoded(int field, const std::string& oneof) {
  const auto* const kinds = Step::descriptor()->FindOneofByName(oneof);
  Maker maker;
  std::map<const FieldDescriptor*, int> accepted;
  for (int round = 0; round < kRounds; ++round) {
    std::string step = maker.Make<Step>().SerializeAsString();
    if (maker.OneIn(2)) step += maker.Make<Step>().SerializeAsString();
    const std::string bytes = Encoded([&](FieldWriter& out) {
      out.Message(v1::Request::kApply, [&] { out.PresentBytes(field, step); });
    });
    v1::Request expected;
    ASSERT_OK(Parse(bytes, expected));
    const Result<v1::Request> recoded = Recode(bytes);
    ASSERT_EQ(recoded.status().ToString(),
              Recode(expected.SerializeAsString()).status().ToString());
    if (!recoded.ok()) continue;
    ASSERT_EQ(recoded->SerializeAsString(), WithoutPrefix(expected).SerializeAsString())
        << expected.DebugString();
    Step parsed;
    ASSERT_OK(Parse(step, parsed));
    ++accepted[Step::GetReflection()->GetOneofFieldDescriptor(parsed, kinds)];
  }
  EXPECT_EQ(accepted.size(), kinds->field_count());
}

TEST(WireCoding, StepsOfAOneShotMeanWhatProtobufMakesOfThem) {
  ExpectEachKindOfStepRecoded<v1::Condition>(v1::ApplyRequest::kConditionsFieldNumber, "test");
  ExpectEachKindOfStepRecoded<v1::Operation>(v1::ApplyRequest::kOperationsFieldNumber, "operation");
}

TEST(WireCoding, NestingIsBoundedInBothDirections) {
  for (const int depth : {OneShot::kDepthMax, OneShot::kDepthMax + 1}) {
    v1::Request request;
    v1::ApplyResponse response;
    v1::Operation* operation = request.mutable_apply()->add_operations();
    v1::OperationResult* result = response.add_results();
    for (int level = 0; level < depth; ++level) {
      operation = operation->mutable_nested()->add_else_operations();
      result = result->add_results();
    }
    operation->set_fail("");
    const bool fits = depth == OneShot::kDepthMax;
    EXPECT_ERROR(Recode(request.SerializeAsString()), fits ? Code::kOk : Code::kTooLarge);
    EXPECT_EQ(CountSteps(request.apply().SerializeAsString()), OneShot::kDepthMax + 1);
    OneShotResult decoded;
    EXPECT_EQ(Decode(response.SerializeAsString(), decoded), fits);
  }
}

TEST(WireCoding, NestedOneShotInPartsHidesNoStep) {
  const auto in_parts = [](std::string_view first, std::string_view second) {
    return Encoded([&](FieldWriter& out) {
      out.Message(v1::ApplyRequest::kOperationsFieldNumber, [&] {
        out.PresentBytes(v1::Operation::kNested, first);
        out.PresentBytes(v1::Operation::kNested, second);
      });
    });
  };
  v1::ApplyRequest part;
  part.add_operations()->set_fail("");
  const std::string step = part.SerializeAsString();
  Arguments arguments;
  ASSERT_OK(DecodeArguments(v1::Request::kApply, in_parts(step, step), arguments));
  EXPECT_EQ(std::get<OneShot>(arguments).operations.at(0).nested->operations.size(), 2U);
  EXPECT_EQ(CountSteps(in_parts(step, step)), 3U);

  // A tag in one part, and its number in the next. Neither is a message, but joined they are.
  const std::string broken = in_parts(std::string(1, NumberTag(15)), std::string(1, '\0') + step);
  EXPECT_ERROR(DecodeArguments(v1::Request::kApply, broken, arguments), Code::kInvalidArgument);
}

TEST(WireCoding, StepThatAOneShotCannotRunIsRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> refused = {
      {"conditions { version: 1 comparison: 6 }", "unknown comparison 6"},
      {"operations { scan { at { version: 1 } } }", "the past"},
      {"operations { count { at { version: 1 } } }", "the past"},
      {"operations { scan { stale: true } }", "stale"},
      {"operations { scan { locking: LOCKING_WAIT } }", "needs a transaction"},
      {"operations { scan { wait_ms: 1 } }", "cannot wait"},
      {"operations { clear { range { prefix: '' } } }", "set `all`"},
      {"operations { nested { idempotency_id: 'id' } }", "the whole request"},
      {"operations { nested { result: '' } }", "the whole request"},
      {"operations { put { idempotency { ttl_ms: 1 } } }", "the whole request"}};
  for (const auto& [text, message] : refused) {
    v1::Request request;
    ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(text, request.mutable_apply()));
    EXPECT_ERROR(Recode(request.SerializeAsString()), Code::kInvalidArgument, message) << text;
  }
}

TEST(WireCoding, HistoryRequestsMeanWhatProtobufMakesOfThem) {
  Maker maker;
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    auto expected = maker.Make<v1::HistoryRequest>();
    HistoryOptions options;
    if (!DecodeHistory(expected.SerializeAsString(), options).ok()) continue;
    ++accepted;
    v1::HistoryRequest recoded;
    ASSERT_OK(Parse(EncodeHistory(options), recoded));
    *expected.mutable_range() = ToWire(FromWire(expected.range()));
    ASSERT_EQ(recoded.SerializeAsString(), expected.SerializeAsString()) << expected.DebugString();
  }
  EXPECT_GT(accepted, kRounds / 2);
}

TEST(WireCoding, RequestThatIsCutShortIsBrokenWhereProtobufSaysSo) {
  Maker maker;
  for (int round = 0; round < 100; ++round) {
    const std::string bytes = maker.Make<v1::Request>().SerializeAsString();
    for (std::size_t size = 0; size < std::min<std::size_t>(bytes.size(), 200); ++size) {
      const std::string cut = bytes.substr(0, size);
      Envelope envelope;
      Submessage body;
      ASSERT_EQ(DecodeEnvelope(cut, envelope, body), v1::Request().ParseFromString(cut));
    }
  }
}

TEST(WireCoding, GroupIsSkippedOrBrokenWhereProtobufSaysSo) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '\x0b') + std::string(depth, '\x0c');
  };
  const std::vector<std::pair<std::string, bool>> cases = {
      {nested(1), true},         {nested(100), true}, {"\x0b\x12\x01\x0c\x0c", true},
      {nested(101), false},      {"\x0b", false},     {"\x0c", false},
      {"\x0b\x14", false},       {"\x0b\x08", false}, {"\x0b\x13\x0c\x14", false},
      {nested(1'000'000), false}};
  for (const auto& [group, whole] : cases) {
    const std::string bytes = group + "\x08\x07";
    Envelope envelope;
    Submessage body;
    EXPECT_EQ(v1::Request().ParseFromString(bytes), whole) << group.size();
    EXPECT_EQ(DecodeEnvelope(bytes, envelope, body), whole) << group.size();
    EXPECT_EQ(envelope.id, whole ? 7 : 0);
  }
}

TEST(WireCoding, ClearIsNeverWidenedByAnEmptyBound) {
  const auto decode = [](Verb verb, const std::string& text) -> Result<KeyRange> {
    v1::RangeRequest request;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
    Arguments arguments;
    BATON_TRY(DecodeArguments(verb, request.SerializeAsString(), arguments));
    return std::get<Range>(arguments).keys;
  };
  const std::vector<std::pair<std::string, std::string>> refused = {
      {"", "set `all`"},
      {"range {}", "set `all`"},
      {"range { prefix: '' }", "set `all`"},
      {"range { start: 'b' end: '' }", "`end` is empty"},
      {"range { prefix: 'p' end: '' }", "`end` is empty"},
      {"range { prefix: '' end: 'm' }", "`prefix` is empty"},
      {"range { prefix: 'p' } all: true", "not both"}};
  for (const auto& [text, message] : refused) {
    EXPECT_ERROR(decode(v1::Request::kClear, text), Code::kInvalidArgument, message) << text;
    EXPECT_OK(decode(v1::Request::kCount, text)) << text;
  }
  EXPECT_EQ(Must(decode(v1::Request::kClear, "all: true")), KeyRange());
  EXPECT_EQ(Must(decode(v1::Request::kClear, "range { start: 'b' }")), KeyRange{"b"});
  EXPECT_EQ(Must(decode(v1::Request::kClear, "range { prefix: 'p' }")), KeyRange::Prefix("p"));
}

TEST(WireCoding, WhatTheTypesCannotHoldIsRefusedByName) {
  const auto refusal = [](const auto& change) {
    v1::Request request;
    change(request);
    return Recode(request.SerializeAsString()).status();
  };
  using R = v1::Request;
  constexpr Code kInvalid = Code::kInvalidArgument;
  EXPECT_ERROR(refusal([](R&) {}), kInvalid, "no operation");
  EXPECT_ERROR(refusal([](R& r) { r.mutable_get()->set_locking(static_cast<v1::Locking>(-1)); }),
               kInvalid, "unknown locking mode -1");
  EXPECT_ERROR(
      refusal([](R& r) { r.mutable_begin()->set_isolation(static_cast<v1::Isolation>(3)); }),
      kInvalid, "unknown isolation level 3");
  EXPECT_ERROR(refusal([](R& r) { r.mutable_put()->set_ttl_ms(UINT64_MAX); }), Code::kOutOfRange,
               "a duration");
  EXPECT_ERROR(refusal([](R& r) { r.mutable_expire(); }), kInvalid, "either a lifetime");
  EXPECT_ERROR(refusal([](R& r) { r.mutable_apply()->add_conditions(); }), kInvalid, "no test");
  EXPECT_ERROR(refusal([](R& r) { r.mutable_apply()->add_else_operations(); }), kInvalid,
               "no kind");
  EXPECT_ERROR(refusal([](R& r) {
                 r.mutable_apply()->add_operations()->mutable_add()->set_idempotency_id("id");
               }),
               kInvalid, "the whole request");
  EXPECT_ERROR(refusal([](R& r) {
                 r.mutable_apply()->add_operations()->mutable_get()->set_locking(v1::LOCKING_WAIT);
               }),
               kInvalid, "needs a transaction");
  Arguments arguments;
  EXPECT_ERROR(DecodeArguments(R::kPut, "\x0a\x05x", arguments), kInvalid,
               "not a valid baton.v1.PutRequest");
}

// What is left of a lifetime is reckoned as it leaves, an absent key has nothing but its
// absence, and metadata that says nothing is left out.
void KeepWhatLasts(Message& message) {
  const auto& access = *message.GetReflection();
  const auto& type = *message.GetDescriptor();
  if (type.FindFieldByName("expires_at_ms") != nullptr) {
    access.ClearField(&message, type.FindFieldByName("ttl_ms"));
  }
  if (const auto* const metadata = type.FindFieldByName("metadata");
      metadata != nullptr && access.GetMessage(message, metadata).ByteSizeLong() == 0) {
    access.ClearField(&message, metadata);
  }
  const bool may_be_absent =
      &type == v1::GetResponse::descriptor() || &type == v1::LookUpIdResponse::descriptor();
  if (may_be_absent && !access.HasField(message, type.field(0))) {
    message.Clear();
  }
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* const field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) KeepWhatLasts(*access.MutableMessage(&message, field));
    for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
      KeepWhatLasts(*access.MutableRepeatedMessage(&message, field, i));
    }
  }
}

template <typename... Kinds>
Answer AnswerIn(const Response& response) {
  Answer answer;
  const auto take = [&]<typename T>(T one) {
    if (response.answer.field() != kAnswerField<T>) return;
    EXPECT_TRUE(Decode(response.answer.bytes(), one));
    if constexpr (std::is_same_v<T, Page>) {
      answer = PageWriter().Finish(one);
    } else {
      answer = one;
    }
  };
  (take(Kinds()), ...);
  return answer;
}

TEST(WireCoding, ResponsesMeanWhatProtobufMakesOfThem) {
  Maker maker;
  std::map<int, int> kinds;
  for (int round = 0; round < kRounds; ++round) {
    auto expected = maker.Make<v1::Response>();
    if (expected.has_error()) {
      expected.mutable_error()->set_code(v1::ERROR_CODE_CONDITION_FAILED);
      expected.mutable_error()->mutable_current();
    }
    if (expected.has_usage()) expected.mutable_usage()->mutable_unlisted();
    ++kinds[expected.result_case()];
    const std::string bytes = expected.SerializeAsString();
    Response response;
    ASSERT_TRUE(Decode(bytes, response));
    const Answer answer =
        AnswerIn<std::optional<Entry>, Commit, Added, Page, Tally, OneShotResult, LeaseInfo,
                 LeasePage, Entries, Usage, std::optional<StoredId>>(response);
    v1::Response recoded;
    ASSERT_OK(Parse(
        Encoded([&](FieldWriter& out) { PutResponse(out, response.id, response.failure, answer); }),
        recoded));
    KeepWhatLasts(expected);
    KeepWhatLasts(recoded);
    ASSERT_EQ(recoded.SerializeAsString(), expected.SerializeAsString()) << expected.DebugString();
  }
  EXPECT_EQ(kinds.size(), v1::Response::descriptor()->FindOneofByName("result")->field_count());
}

TEST(WireCoding, NestedMessageIsTheSameWhateverLengthWasGuessed) {
  const auto encode = [](const std::string& contents, std::size_t guess) {
    return Encoded([&](FieldWriter& out) {
      out.Message(1, guess, [&] { out.Fields(contents); });
      out.Number(2, 7);
    });
  };
  for (const std::size_t bytes : {0, 127, 128, 16'383, 16'384}) {
    std::string contents;
    while (contents.size() < bytes) contents += static_cast<char>(contents.size() % 251);
    std::string expected = "\x0a";
    PutString(expected, contents);
    expected += "\x10\x07";
    for (const std::size_t guess : {0, 128, 16'384}) EXPECT_EQ(encode(contents, guess), expected);
  }
}

TEST(WireCoding, ItemHasRoomForItsLongestNumbers) {
  const Item item{"k",
                  std::string(5000, 'v'),
                  UINT64_MAX,
                  {INT64_MAX},
                  {UINT64_MAX, UINT64_MAX, UINT64_MAX, INT64_MAX}};
  Page page;
  ASSERT_TRUE(Decode(PageWriter().Finish({.items = {item, item}}).bytes, page));
  EXPECT_EQ(page.items, (std::vector{item, item}));
  EXPECT_EQ(page.items.back().metadata, item.metadata);
}

TEST(WireCoding, PlainPutInheritsNothingFromTheWriteBeforeIt) {
  Operation conditional = Operation::Put("a", "1");
  conditional.if_absent = true;
  conditional.lease = 4;
  const Operation plain = Operation::Put("b", "2");
  const std::vector sent = {
      plain, conditional, plain, Operation::Delete("c"), plain, Operation::Put("empty", "")};
  Writes writes;
  // An operation that is cut short.
  FieldWriter(writes.encoded).PresentBytes(v1::WritesRequest::kOperationsFieldNumber, "\x12\x05");
  for (const Operation& write : sent) AppendToWrites(writes.encoded, write);

  WritesReader reader(writes);
  ASSERT_TRUE(reader.Next());
  EXPECT_FALSE(reader.status().ok());
  for (const Operation& write : sent) {
    ASSERT_TRUE(reader.Next());
    ASSERT_OK(reader.status());
    EXPECT_EQ(reader.operation().kind, write.kind);
    EXPECT_EQ(reader.operation().value, write.value);
    EXPECT_EQ(EncodeWrite(reader.operation(), ""), EncodeWrite(write, ""));
  }
  EXPECT_FALSE(reader.Next());
}

TEST(WireCoding, LifetimeLeavesWithWhatIsLeftOfIt) {
  constexpr UnixMillis kYear3000 = 32'503'680'000'000;
  const std::uint64_t before = MillisecondsLeft(kYear3000);
  std::optional<Entry> entry;
  ASSERT_TRUE(Decode(EncodeAnswer(std::optional(Entry{"v", 1, {kYear3000}})), entry));
  EXPECT_LE(entry->lifetime.left.count(), before);
  EXPECT_GE(entry->lifetime.left.count(), MillisecondsLeft(kYear3000));
}

}  // namespace
}  // namespace baton::wire
