#pragma once

#include <boost/intrusive/list.hpp>

namespace libdpm::comm {

/// Lets an object be in one intrusive list for each Tag, and leave it without knowing which.
template <class Tag>
using Hook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                              boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class Item, class Tag = Item>
using HookedList =
    boost::intrusive::list<Item, boost::intrusive::base_hook<Hook<Tag>>, boost::intrusive::constant_time_size<false>>;

template <class List>
auto& pop_front(List& list) {
  auto& first = list.front();
  list.pop_front();
  return first;
}

}  // namespace libdpm::comm
