#include "replication/message.h"

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>

#include "base/coding.h"
#include "base/error.h"

namespace baton::replication {
namespace {

// No cluster counts this far, and nothing that is added to such a number overflows.
constexpr std::uint64_t kNumberMax = std::uint64_t{1} << 62;

// The fields of each part, in the order of their bytes. `visit` writes or reads them.
template <typename Part, typename Visit>
void VisitFields(Part& part, Visit& visit) {
  using Type = std::remove_const_t<Part>;
  if constexpr (std::is_same_v<Type, EntryId>) {
    visit(part.index, part.term);
  } else if constexpr (std::is_same_v<Type, VoteRequest>) {
    visit(part.last, part.is_pre_vote, part.is_transfer);
  } else if constexpr (std::is_same_v<Type, VoteReply>) {
    visit(part.granted, part.is_pre_vote);
  } else if constexpr (std::is_same_v<Type, AppendRequest>) {
    visit(part.previous, part.commit, part.entries);
  } else if constexpr (std::is_same_v<Type, AppendReply>) {
    visit(part.rejected, part.last);
  } else if constexpr (std::is_same_v<Type, InstallSnapshot>) {
    visit(part.snapshot.last, part.snapshot.membership_index, part.snapshot.membership);
  } else if constexpr (std::is_same_v<Type, TimeoutNow>) {
    visit(part.last);
  } else if constexpr (std::is_same_v<Type, Reminder>) {
    visit(part.synced);
  } else {
    visit(part.round);
  }
}

class FieldWriter {
 public:
  explicit FieldWriter(std::string& out) : out_(out) {}

  void operator()(const auto&... fields) { (Write(fields), ...); }

 private:
  void Write(std::uint64_t number) { PutVarint(out_, number); }
  void Write(bool flag) { PutVarint(out_, flag); }
  void Write(const Membership& membership) { PutString(out_, membership.Encode()); }
  void Write(const std::vector<LogEntry>& entries) {
    PutVarint(out_, entries.size());
    for (const LogEntry& entry : entries) {
      PutVarint(out_, entry.term);
      PutVarint(out_, static_cast<std::uint64_t>(entry.kind));
      PutString(out_, entry.bytes());
    }
  }
  void Write(const auto& part) { VisitFields(part, *this); }

  std::string& out_;
};

class FieldReader {
 public:
  explicit FieldReader(Decoder& decoder) : decoder_(decoder) {}

  void operator()(auto&... fields) { (Read(fields), ...); }

  bool ok() const { return ok_ && decoder_.ok(); }

 private:
  std::uint64_t UpTo(std::uint64_t max) {
    const std::uint64_t number = decoder_.Varint();
    ok_ &= number <= max;
    return ok_ ? number : 0;
  }

  void Read(std::uint64_t& number) { number = decoder_.Varint(); }
  void Read(bool& flag) { flag = UpTo(1) == 1; }
  void Read(Membership& membership) {
    Result<Membership> decoded = Membership::Decode(decoder_.String());
    ok_ &= decoded.ok();
    if (decoded.ok()) membership = *std::move(decoded);
  }
  void Read(std::vector<LogEntry>& entries) {
    entries.resize(UpTo(AppendRequest::kEntriesMax));
    for (LogEntry& entry : entries) {
      entry.term = decoder_.Varint();
      entry.kind =
          static_cast<LogEntry::Kind>(UpTo(static_cast<std::uint64_t>(LogEntry::kLastKind)));
      if (const std::string_view bytes = decoder_.String(); !bytes.empty()) {
        entry.payload = std::make_shared<const std::string>(bytes);
      }
    }
  }
  void Read(auto& part) { VisitFields(part, *this); }

  Decoder& decoder_;
  bool ok_ = true;
};

// Makes `body` its alternative at `place`, if it has one.
template <std::size_t... Places>
bool Become(Message::Body& body, std::uint64_t place, std::index_sequence<Places...> /*all*/) {
  return ((place == Places && (body.emplace<Places>(), true)) || ...);
}

// Says whether each kind of body could have been sent in `term`.
struct IsPossible {
  bool operator()(EntryId id) const {
    return id.index <= kNumberMax && id.term <= term && (id.index == 0) == (id.term == 0);
  }
  bool operator()(const VoteRequest& request) const { return (*this)(request.last); }
  bool operator()(const TimeoutNow& request) const { return (*this)(request.last); }
  bool operator()(const AppendReply& reply) const {
    return reply.rejected == 0 || reply.last < reply.rejected;
  }
  bool operator()(const InstallSnapshot& request) const {
    const auto& [last, membership, membership_index] = request.snapshot;
    return (*this)(last) && membership_index > 0 && membership_index <= last.index &&
           membership.voter_count() > 0;
  }
  bool operator()(const AppendRequest& request) const {
    if (!(*this)(request.previous)) return false;
    EntryId last = request.previous;
    return std::ranges::all_of(request.entries, [&](const LogEntry& entry) {
      if (entry.term < std::max<Term>(last.term, 1) || entry.term > term) return false;
      last = {last.index + 1, entry.term};
      return entry.kind == LogEntry::Kind::kMembership ? Membership::Decode(entry.bytes()).ok()
                                                       : last.index > 1;
    });
  }
  bool operator()(const auto& /*other*/) const { return true; }

  Term term;
};

}  // namespace

std::string Message::Encode() const {
  std::string bytes;
  PutFixed(bytes, from);
  PutFixed(bytes, to);
  PutVarint(bytes, term);
  PutVarint(bytes, body.index());
  std::visit(FieldWriter(bytes), body);
  return bytes;
}

Result<Message> Message::Decode(std::string_view bytes) {
  Decoder decoder(bytes);
  Message message;
  message.from = decoder.Fixed<MemberId>();
  message.to = decoder.Fixed<MemberId>();
  message.term = decoder.Varint();
  const std::uint64_t kind = decoder.Varint();
  if (!Become(message.body, kind, std::make_index_sequence<std::variant_size_v<Body>>())) {
    return Error(Code::kInvalidArgument, "a peer's message is of the unknown kind {}", kind);
  }
  FieldReader reader(decoder);
  std::visit(reader, message.body);
  if (reader.ok() && decoder.done()) return message;
  return Error(Code::kInvalidArgument, "a peer's message of {} bytes is malformed", bytes.size());
}

Status Message::Check() const {
  if (from != 0 && to != 0 && from != to && term > 0 && term <= kNumberMax &&
      std::visit(IsPossible{term}, body)) {
    return {};
  }
  return Error(Code::kInvalidArgument, "a peer's message of kind {} in term {} contradicts itself",
               body.index(), term);
}

}  // namespace baton::replication
