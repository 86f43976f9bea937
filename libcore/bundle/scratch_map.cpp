#include "bundle/scratch_map.hpp"

#include <algorithm>

namespace sf {

std::optional<std::string> ScratchMap::find(const std::string& key) {
  if (const auto found = recent_.find(key); found != recent_.end()) return found->second;
  if (!spilled_) return std::nullopt;
  Rows row = spilled_->query("SELECT value FROM map WHERE key = ?", Blob{key});
  return row.next() ? std::optional{std::string{row.bytes(0)}} : std::nullopt;
}

void ScratchMap::set(const std::string& key, std::string_view value) {
  constexpr size_t overhead = 128;
  recent_[key] = value;
  used_ += key.size() + value.size() + overhead;
  if (used_ <= budget_) return;
  if (!spilled_) {
    spilled_ = std::make_unique<Database>("");
    spilled_->script(
        "PRAGMA cache_size = -16000; CREATE TABLE map(key PRIMARY KEY, value) WITHOUT ROWID; BEGIN");
  }
  std::vector<std::pair<std::string_view, std::string_view>> sorted{recent_.begin(), recent_.end()};
  std::sort(sorted.begin(), sorted.end());
  for (const auto& [name, bytes] : sorted)
    spilled_->run("INSERT OR REPLACE INTO map VALUES(?, ?)", Blob{name}, Blob{bytes});
  recent_.clear();
  used_ = 0;
}

}  // namespace sf
