#pragma once

// Decodes requests a piece at a time. A whole message of small ones would take many times its size
// in memory, and hold up its thread for a tenth of a second.

#include <google/protobuf/message.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "base/status.h"
#include "base/units.h"
#include "baton/v1/baton.pb.h"

namespace baton::server {

// An Apply beyond this may take more than a millisecond or two to decode, check and convert.
inline constexpr std::size_t kBulkyBytes = 64 * kKiB;

Status NotA(std::string_view type);

// Two bytes of a field can become a hundred in memory, so a bulky message's fields are counted
// first, those of the messages within it too. Beyond `fields_max` it is TOO_LARGE.
inline constexpr std::size_t kFieldsMax = 65'536;
Result<std::size_t> CountFields(std::string_view bytes, const google::protobuf::Descriptor& type,
                                std::size_t fields_max);
Status Parse(std::string_view bytes, google::protobuf::Message& message);

// The top-level fields of an encoded message.
class FieldReader {
 public:
  struct Field {
    std::string_view whole;
    // The number and the contents if it is a string or a message, and otherwise 0.
    int number = 0;
    std::string_view contents;
  };

  explicit FieldReader(std::string_view message) : decoder_(message) {}

  // Nothing at the end, or where the message is broken.
  std::optional<Field> Next();
  bool done() const { return decoder_.done(); }
  bool broken() const { return !decoder_.ok(); }

 private:
  Decoder decoder_;
};

// A request, decoded but for the contents of a bulky Apply, which are left for another thread.
struct Incoming {
  // Fails only if it is no request at all.
  Status Decode(std::string_view encoded);

  // The one key that it reads or writes, if it is of that kind.
  std::string_view key() const;

  v1::Request request;
  std::string bulky_apply;
  std::size_t bytes = 0;
  Status refusal;  // If set, the answer.
};

}  // namespace baton::server
