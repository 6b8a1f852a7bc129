#pragma once

#include <memory>
#include <semaphore>

#include "base/units.h"
#include "storage/blob_service.h"

namespace calve::storage {

// What all the uploads of a process share.
struct Transfers {
  Transfers(size_t parts_at_once, Clock& for_pauses)
      : part_slots(static_cast<ptrdiff_t>(parts_at_once)), clock(for_pauses) {}

  static constexpr size_t part_bytes = 8_MiB;
  std::counting_semaphore<> part_slots;  // Each part on its way holds one, which bounds their memory.
  Clock& clock;
};

// A store over a vendor's requests. It repeats them through passing trouble, and sends an object that is
// longer than one part in several at once, while it is still being written.
std::shared_ptr<ObjectStore> make_bucket_store(std::shared_ptr<BlobService> service,
                                               std::shared_ptr<Transfers> transfers);

}  // namespace calve::storage
