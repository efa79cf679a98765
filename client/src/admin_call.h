#pragma once

// Sending one of Admin's unary calls to the right node.

#include <cstdint>
#include <string>
#include <string_view>

#include "baton/call.h"

namespace baton::client {

class Pool;

struct AdminMethod {
  // A client with one address asks that node about itself. One with a list asks the leader.
  enum class Subject : std::uint8_t { kNode, kCluster };

  enum class Effect : std::uint8_t {
    kReads,       // It is sent again if it is lost, and any node will do while none leads.
    kRepeatable,  // If it is lost, the caller may just as well call again.
    kChanges,     // If it is lost, its outcome is unknown.
  };

  const char* name;
  Subject subject = Subject::kNode;
  Effect effect = Effect::kReads;
};

// The response lasts as long as `done` runs.
void CallAdmin(Pool& pool, const AdminMethod& method, std::string request, const CallOptions& call,
               Callback<std::string_view> done);

}  // namespace baton::client
