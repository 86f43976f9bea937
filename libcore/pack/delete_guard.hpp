#pragma once

#include "pack/intake.hpp"
#include "pack/sources.hpp"

namespace sf {

/// Keeps --delete from taking what is only out of reach for gone. It looks before anything is packed.
class DeleteGuard {
 public:
  DeleteGuard(Sources& sources, Intake& intake)
      : sources_{sources}, intake_{intake}, request_{intake.request()} {}

  /// Throws if an operand must not be mirrored. A volume beneath one that is not mounted is reported and
  /// spared.
  void check();

 private:
  struct Operand {
    std::string given;
    SourceName source;
    std::string path;
    uint32_t type;
  };

  std::vector<Operand> reachable_operands();
  static void refuse_overlap(const Operand& outer, const Operand& inner);
  void check(const Operand& operand);
  bool has_stored_file(const std::string& path, const std::function<bool(const Entry&)>& accept) const;
  bool has_file_to_pack(const Operand& operand) const;
  bool is_unmounted(const Operand& operand, const Entry& stored_directory) const;

  Sources& sources_;
  Intake& intake_;
  const PackRequest& request_;
};

}  // namespace sf
