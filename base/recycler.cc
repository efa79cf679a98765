#include "base/recycler.h"

namespace baton {

Recycler::Keeper::Keeper() {
#ifndef __SANITIZE_ADDRESS__  // That must see every block freed, to catch a use afterwards.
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
