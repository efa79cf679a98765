#pragma once

// A Response and the messages within it, as the types of base/. See fields.h.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "baton/v1/baton.pb.h"
#include "proto/field_reader.h"
#include "proto/field_writer.h"

namespace baton::wire {

struct Done {};

struct Added {
  std::optional<std::int64_t> sum;  // Not known within a transaction.
  Commit commit;
  Lifetime lifetime;
};

struct EncodedPage {
  std::string bytes;  // A ScanResponse.
};

// What a request that succeeded is told.
using Answer =
    std::variant<Done, std::optional<Entry>, Commit, Added, EncodedPage, Tally, OneShotResult,
                 LeaseInfo, LeasePage, Entries, Usage, std::optional<StoredId>>;

// For the server, in encode_response.cc. A lifetime is sent with the time that it has left now.

// Encodes a page an item at a time.
//
// Threads: one at a time.
class PageWriter {
 public:
  PageWriter() { Clear(); }

  void Add(std::string_view key, std::string_view value, Position version, const Lifetime& lifetime,
           const Metadata& metadata);
  void Clear();
  // Adds the page's own items, if it has any, and its other fields. Nothing may follow.
  EncodedPage Finish(const Page& page);

 private:
  std::string bytes_;
  std::optional<FieldWriter> out_;
};

// Writes the fields of a Response. `answer` is used only if `status` is ok.
void PutResponse(FieldWriter& out, std::uint64_t id, const Status& status, const Answer& answer);
// The fewest bytes that PutResponse writes for an answer that succeeded.
std::size_t BytesMinOf(const Answer& answer);
// The answer's own message, for a call that has no Response around it.
std::string EncodeAnswer(const Answer& answer);

// For the client, in decode_response.cc. Each returns false if the bytes are broken.

struct Response {
  std::uint64_t id = 0;
  Status failure;
  Submessage answer;  // Still encoded. Its field is a v1::Response::ResultCase.
};

[[nodiscard]] bool Decode(std::string_view bytes, Response& response);  // It points into `bytes`.

[[nodiscard]] bool Decode(std::string_view bytes, std::optional<Entry>& entry);
[[nodiscard]] bool Decode(std::string_view bytes, Commit& commit);
[[nodiscard]] bool Decode(std::string_view bytes, Added& added);
[[nodiscard]] bool Decode(std::string_view bytes, Page& page);
[[nodiscard]] bool Decode(std::string_view bytes, Tally& tally);
[[nodiscard]] bool Decode(std::string_view bytes, OneShotResult& result);
[[nodiscard]] bool Decode(std::string_view bytes, LeaseInfo& lease);
[[nodiscard]] bool Decode(std::string_view bytes, LeasePage& page);
[[nodiscard]] bool Decode(std::string_view bytes, Entries& entries);
[[nodiscard]] bool Decode(std::string_view bytes, Usage& usage);
[[nodiscard]] bool Decode(std::string_view bytes, std::optional<StoredId>& id);

// The field of Response that holds each kind of answer.
template <typename T>
inline constexpr int kAnswerField = 0;
template <>
inline constexpr int kAnswerField<Done> = v1::Response::kDone;
template <>
inline constexpr int kAnswerField<std::optional<Entry>> = v1::Response::kGet;
template <>
inline constexpr int kAnswerField<Commit> = v1::Response::kWrite;
template <>
inline constexpr int kAnswerField<Added> = v1::Response::kAdd;
template <>
inline constexpr int kAnswerField<Page> = v1::Response::kScan;
template <>
inline constexpr int kAnswerField<EncodedPage> = v1::Response::kScan;
template <>
inline constexpr int kAnswerField<Tally> = v1::Response::kCount;
template <>
inline constexpr int kAnswerField<OneShotResult> = v1::Response::kApply;
template <>
inline constexpr int kAnswerField<LeaseInfo> = v1::Response::kLease;
template <>
inline constexpr int kAnswerField<LeasePage> = v1::Response::kLeases;
template <>
inline constexpr int kAnswerField<Entries> = v1::Response::kMget;
template <>
inline constexpr int kAnswerField<Usage> = v1::Response::kUsage;
template <>
inline constexpr int kAnswerField<std::optional<StoredId>> = v1::Response::kLookUpId;

}  // namespace baton::wire
