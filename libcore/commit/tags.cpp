#include "commit/tags.hpp"

#include "base/quoting.hpp"
#include "bundle/catalog.hpp"

namespace sf {

void check_tag_name(std::string_view name) {
  constexpr size_t longest = 255;
  if (name.find_first_not_of("0123456789") == std::string_view::npos)
    throw UsageError{"a tag cannot be empty or a number"};
  if (name.size() > longest || needs_quoting(name) || !is_utf8(name)) {
    throw UsageError{"a tag is at most ", longest,
                     " bytes of UTF-8, without control characters or a leading quote"};
  }
}

void check_tag_can_name(Bundle& bundle, const std::string& name, TxnId txn, bool force) {
  if (const TxnId now = find_tag(bundle, name); now && now != txn && !force) {
    throw Error{"tag \"", name, "\" already names transaction ", now, "; --force moves it"};
  }
}

void set_tag(Transaction& transaction, const std::string& name, TxnId txn, bool force) {
  check_tag_can_name(transaction.bundle(), name, txn, force);
  if (find_tag(transaction.bundle(), name) != txn) transaction.add(Tag{name, txn});
}

}  // namespace sf
