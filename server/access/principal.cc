#include "server/access/principal.h"

namespace baton::server {

const Principal& Principal::Anyone() {
  static const KeySet kAll({""});
  static const Principal& anyone = *new Principal{"", kAll, kAll, kAll};
  return anyone;
}

const Principal& Principal::Nobody() {
  static const Principal kNobody;
  return kNobody;
}

}  // namespace baton::server
