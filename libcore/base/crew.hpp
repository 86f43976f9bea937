#pragma once

#include <functional>

namespace sf {

/// Calls `work` for ranges that cover 0 to `count`, on this thread and on a few that stand by. It is for work
/// of a tenth of a millisecond, which a WorkerPool would take as long to hand over. `work` must not throw.
///
/// A child of fork() works alone: it is one of a loader's workers, which already fill the cores.
void share_with_crew(size_t count, size_t range_size,
                     const std::function<void(size_t first, size_t end)>& work);

}  // namespace sf
