#pragma once

// What the two targets for a cluster's member share. The member has the id 1.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/coding.h"
#include "base/error.h"
#include "replication/transport.h"

namespace baton::replication {

inline constexpr MemberId kFuzzedMember = 1;

// Members 1 to 3, of which so many vote.
inline Membership FuzzedFounders(MemberId voters) {
  std::vector<Member> members;
  for (MemberId id = 1; id <= 3; ++id) {
    members.push_back({id, std::to_string(id), std::to_string(id), id <= voters});
  }
  return *Membership::Of(members);
}

// The input leaves out the two ids, since nearly every change to those would only be refused.
inline Result<Message> DecodeFrom(MemberId sender, std::string_view rest) {
  std::string bytes;
  PutFixed(bytes, sender);
  PutFixed(bytes, kFuzzedMember);
  Result<Message> message = Message::Decode(bytes.append(rest));
  if (message.ok()) BATON_CHECK(*Message::Decode(message->Encode()) == *message);
  return message;
}

// Loses all that is sent, once it has seen that a peer could decode that.
class LosingTransport final : public Transport {
 public:
  virtual ~LosingTransport() = default;

  void Send(Message message) override {
    BATON_CHECK(*Message::Decode(message.Encode()) == message);
  }
  void SendSnapshot(Message message) override { Send(message); }
};

}  // namespace baton::replication
