#pragma once

// A Request and the messages within it, as the types of base/. See fields.h.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "baton/v1/baton.pb.h"
#include "proto/field_reader.h"
#include "proto/field_writer.h"

namespace baton::wire {

using Verb = v1::Request::OperationCase;

inline constexpr std::size_t kKeysMax = 65'536;  // To lock in one `begin`, or to get in one `mget`.
inline constexpr std::size_t kWritesMax = 1024;  // In one WritesRequest.

// The fields of a Request apart from its *body*, which is the encoded message of its operation. A
// unary call sends a body with no envelope.
struct Envelope {
  std::uint64_t id = 0;
  std::uint64_t transaction = 0;
  std::uint64_t timeout_ms = 0;
  Verb verb = v1::Request::OPERATION_NOT_SET;

  bool commits() const {
    return verb == v1::Request::kCommit || verb == v1::Request::kCommitWrites;
  }
  bool ends_transaction() const { return commits() || verb == v1::Request::kRollback; }
};

// Returns false if the request is broken. `body` points into `request`.
[[nodiscard]] bool DecodeEnvelope(std::string_view request, Envelope& envelope, Submessage& body);

// For the client, in encode_request.cc. Commit, rollback and ping have an empty body.

void AppendToBatch(std::string& batch, const Envelope& envelope, std::string_view body,
                   int field = v1::RequestBatch::kRequestsFieldNumber);
// The most bytes that AppendToBatch adds to a body, with room for the batch's `can_resend`.
inline constexpr std::size_t kEnvelopeBytesMax = 48;

Verb VerbOf(const Operation& operation);
std::string EncodeGet(std::string_view key, Locking locking, const std::optional<When>& at = {},
                      bool stale = false);
std::string EncodeMGet(std::span<const std::string> keys, const std::optional<When>& at = {},
                       bool stale = false);
std::string EncodeWrite(const Operation& write, std::string_view idempotency_id,
                        const IdempotencyOptions& idempotency = {});
// Adds a put, delete, add or expire to the body of a WritesRequest.
void AppendToWrites(std::string& writes, const Operation& write);
void AppendResult(std::string& writes, std::string_view result);
std::string EncodeScan(const ScanOptions& options);
std::string EncodeCount(const KeyRange& range, const std::optional<When>& at = {});
std::string EncodeClear(const KeyRange& range);  // A range with no bound is sent as `all`.
std::string EncodeUsage(const KeyRange& range, std::uint32_t depth);
std::string EncodeLookUpId(std::string_view id);
std::string EncodeBegin(const TransactionOptions& options);
std::string EncodeApply(const OneShot& one_shot);
std::string EncodeSavepoint(std::string_view name);  // Also for rollback_to.
std::string EncodeInterrupt(std::uint64_t id);
std::string EncodeLeaseGrant(std::chrono::milliseconds ttl);
std::string EncodeLease(LeaseId lease);  // For lease_renew, lease_revoke and lease_show.
std::string EncodeLeases(LeaseId after);
std::string EncodeHistory(const HistoryOptions& options);  // For the History call.

// For the server, in decode_request.cc and the files that decode_parts.h names.

struct Get {
  std::string key;
  Locking locking = Locking::kNone;
  std::optional<When> at;
  bool stale = false;
};

struct MGet {
  std::vector<std::string> keys;
  std::optional<When> at;
  bool stale = false;
};

// A count, a clear or a usage.
struct Range {
  KeyRange keys;
  std::optional<When> at;
  std::uint32_t depth = 0;  // Of a usage.
};

// A put, delete, add or expire.
struct Write {
  Operation operation;
  std::string idempotency_id;
  IdempotencyOptions idempotency;

  bool names_id() const { return !idempotency_id.empty() || idempotency != IdempotencyOptions(); }
};

// A WritesRequest. Its operations stay encoded, and a WritesReader decodes them one at a time.
struct Writes {
  std::string encoded;
  std::optional<std::string> result;
};

// Threads:  one at a time.
// Lifetime: the Writes outlive it.
class WritesReader {
 public:
  explicit WritesReader(const Writes& writes) : fields_(writes.encoded) {}

  // Moves to the next operation, and returns false if there is none.
  bool Next();
  // Fails if that one is broken.
  const Status& status() const { return status_; }
  const Operation& operation() const { return operation_; }

 private:
  FieldReader fields_;
  Status status_;
  Operation operation_;       // Each reuses the memory of the last one's strings.
  bool needs_reset_ = false;  // The last one may have set more than its kind, key and value.
};

struct LookUpId {
  std::string id;
};

struct Savepoint {
  std::string name;
};

struct Interrupt {
  std::uint64_t id = 0;
};

struct LeaseGrant {
  std::chrono::milliseconds ttl{0};
};

// The one to renew, revoke or show, or to list those after.
struct Lease {
  LeaseId id = 0;
};

using Arguments =
    std::variant<std::monostate, Get, MGet, Write, Writes, ScanOptions, Range, TransactionOptions,
                 OneShot, LookUpId, Savepoint, Interrupt, LeaseGrant, Lease>;

// Fails if the body is broken, or holds a value that our types cannot, such as an unknown locking
// mode. On success, `arguments` holds the alternative that belongs to `verb`.
Status DecodeArguments(Verb verb, std::string_view body, Arguments& arguments);

Status DecodeHistory(std::string_view body, HistoryOptions& options);

// Counts the conditions and operations in an Apply's body, nested ones too, so that one with too
// many can be refused before it is decoded.
std::size_t CountSteps(std::string_view apply);

}  // namespace baton::wire
