#pragma once

#include <optional>

#include "server/session/request_flow_control.h"

namespace baton::server {

// Charges a unary call's request to its connection. Unlike a stream's, it cannot be shed.
//
// Threads: as RequestFlowControl.
class UnaryRequest final : public RequestFlowControl {
 public:
  UnaryRequest(CallContext& call, const DecodedRequest& request)
      : RequestFlowControl(call),
        request_(request),
        held_(std::in_place, call.quota(), Resource::kBufferBytes, request.memory_bytes()) {}

 private:
  void Park() override {
    const std::size_t bytes = request_.waiting_bytes();
    if (!call_.HasRoomToWait(ParkMode::kWithPayload, bytes)) {
      return call_.Stop(call_.NoRoomToWait());
    }
    held_.emplace(call_.quota(), Resource::kWaitingBytes, bytes);
  }

  const DecodedRequest& request_;
  std::optional<Reservation> held_;
};

}  // namespace baton::server
