#include "replication/membership.h"

#include <utility>

#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"

namespace baton::replication {
namespace {

Status CheckText(std::string_view what, std::string_view text) {
  if (!text.empty() && text.size() <= Membership::kTextBytesMax && IsUtf8(text)) return {};
  return Error(Code::kInvalidArgument, "a member's {} must be 1 to {} bytes of UTF-8, and not {}",
               what, Membership::kTextBytesMax, QuoteBriefly(text));
}

Status CheckDistinct(const Member& a, const Member& b) {
  if (a.name == b.name) {
    return Error(Code::kInvalidArgument, "there is already a member named {}", Quote(a.name));
  }
  if (a.address == b.address) {
    return Error(Code::kInvalidArgument, "members {} and {} both have the address {}",
                 Quote(a.name), Quote(b.name), Quote(a.address));
  }
  if (a.id == b.id) {
    return Error(Code::kInvalidArgument, "members {} and {} have the same id", Quote(a.name),
                 Quote(b.name));
  }
  return {};
}

}  // namespace

Status HasAnotherDirectory(std::string_view name) {
  return Error(Code::kPermissionDenied,
               "the cluster knows member {0} by another data directory; if that is lost, run "
               "`cluster remove {0}`, and then start this node with --join",
               QuoteBriefly(name));
}

Result<Membership> Membership::Of(std::vector<Member> members) {
  if (members.size() > kMembersMax) {
    return Error(Code::kInvalidArgument, "a cluster may have at most {} members", kMembersMax);
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    BATON_TRY(CheckText("name", member.name));
    BATON_TRY(CheckText("address", member.address));
    if (member.id == 0) {
      return Error(Code::kInvalidArgument, "member {} has no id", Quote(member.name));
    }
    for (std::size_t j = 0; j < i; ++j) BATON_TRY(CheckDistinct(members[j], member));
  }

  Membership membership;
  membership.members_ = std::move(members);
  std::ranges::sort(membership.members_, {}, &Member::id);
  if (membership.voter_count() == 0) {
    return Error(Code::kInvalidArgument, "a cluster needs a member that votes");
  }
  return membership;
}

Result<Membership> Membership::Decode(std::string_view bytes) {
  std::vector<Member> members;
  for (Decoder decoder(bytes); !decoder.done() && members.size() <= kMembersMax;) {
    Member& member = members.emplace_back();
    member.id = decoder.Fixed<MemberId>();
    member.name = decoder.String();
    member.address = decoder.String();
    const auto votes = decoder.Fixed<std::uint8_t>();
    if (!decoder.ok() || votes > 1) {
      return Error(Code::kInvalidArgument, "a list of members is malformed");
    }
    member.is_voter = votes == 1;
  }
  return Of(std::move(members));
}

std::string Membership::Encode() const {
  std::string bytes;
  for (const Member& member : members_) {
    PutFixed(bytes, member.id);
    PutString(bytes, member.name);
    PutString(bytes, member.address);
    PutFixed<std::uint8_t>(bytes, member.is_voter);
  }
  return bytes;
}

LogEntry Membership::ToEntry(Term term) const {
  return {term, LogEntry::Kind::kMembership, std::make_shared<const std::string>(Encode())};
}

const Member* Membership::Find(MemberId id) const {
  const auto found = std::ranges::find(members_, id, &Member::id);
  return found == members_.end() ? nullptr : &*found;
}

bool Membership::IsVoter(MemberId id) const {
  const Member* const member = Find(id);
  return member != nullptr && member->is_voter;
}

std::size_t Membership::voter_count() const {
  return std::ranges::count(members_, true, &Member::is_voter);
}

}  // namespace baton::replication
