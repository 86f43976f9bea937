#pragma once

#include "commit/writer.hpp"
#include "compact/compact.hpp"
#include "content/liveness.hpp"

namespace sf {

/// Copies live chunks into solid frames, and points every version at the copies. The old ones are then dead.
/// Without a writer it only measures. It stops at the first frame after `is_out_of_time`, and the next run
/// goes on there.
RecompressReport recompress(Store& store, Writer* writer, const Liveness& liveness,
                            const CompactRequest& request, const std::function<bool()>& is_out_of_time,
                            Observer& observer);

}  // namespace sf
