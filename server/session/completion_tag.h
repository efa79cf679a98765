#pragma once

namespace baton::server {

// What the tags of a gRPC completion queue point to. Complete is called when the operation that was
// started with the tag has ended.
//
// Threads: the one that polls the queue.
class CompletionTag {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~CompletionTag() = default;
};

}  // namespace baton::server
