#pragma once

namespace baton::server {

// What the tags of a worker's gRPC completion queue point to. The worker calls Complete on its own
// thread when the operation that was started with the tag has ended.
class CompletionTag {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~CompletionTag() = default;
};

}  // namespace baton::server
