#include "base/recycler.h"

// AddressSanitizer must see every block freed, to catch a use afterwards.
#if defined(__SANITIZE_ADDRESS__)
#define BATON_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define BATON_ADDRESS_SANITIZER
#endif
#endif

namespace baton {

Recycler::Keeper::Keeper() {
#ifndef BATON_ADDRESS_SANITIZER
  for (std::size_t i = 0; i < shelves.size(); ++i) shelves[i].room = kShelfBytes / BlockBytes(i);
#endif
}

Recycler::Keeper::~Keeper() {
  for (Shelf& shelf : shelves) {
    while (shelf.top != nullptr) ::operator delete(std::exchange(shelf.top, shelf.top->below));
    shelf.room = 0;
  }
}

void Recycler::FreeToHeap(void* memory) {
  thread_local const Keeper keeper;
  ::operator delete(memory);
}

}  // namespace baton
