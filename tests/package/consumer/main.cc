#include <baton/client.h>

#include <iostream>

#include "base/status.h"
#include "client/client.h"

#if defined(GOOGLE_PROTOBUF_VERSION) || defined(GRPC_IMPL_CODEGEN_PORT_PLATFORM_H) || \
    defined(GRPC_SUPPORT_PORT_PLATFORM_H) || defined(FMT_VERSION)
#error "Baton's headers bring in those of its dependencies"
#endif

int main(int /*argc*/, char** argv) {
  baton::client::Client db({.address = argv[1]});
  if (!db.Put("greeting", kGreeting).ok()) return kExitFailed;
  for (const baton::Result<baton::Item>& item : db.Iterate({})) {
    if (!item.ok()) return kExitFailed;
    std::cout << item->key << ": " << item->value << '\n';
  }
}
