// Lets a bound function take a torch.Tensor (or None) as a View, through Python attributes and not torch's C++ ABI.
#pragma once

#include <pybind11/pybind11.h>

#include <array>

#include "common/view.h"

namespace pybind11::detail {

template <>
struct type_caster<deblurkit::View> {
  PYBIND11_TYPE_CASTER(deblurkit::View, const_name("torch.Tensor | None"));

  bool load(handle tensor, bool) {
    value = {};
    if (tensor.is_none()) return true;
    const Names& known = names();
    // Pybind11's own calls and casts would add about a microsecond to each operator's call.
    const auto call = [&](const str& method) {
      PyObject* result = PyObject_CallMethodNoArgs(tensor.ptr(), method.ptr());
      return result ? reinterpret_steal<object>(result) : throw error_already_set();
    };
    const tuple size = tensor.attr(known.shape), stride = call(known.stride);
    const ssize_t rank = PyTuple_GET_SIZE(size.ptr());
    if (rank > deblurkit::View::kMaxRank) return false;
    for (ssize_t axis = 0; axis < rank; ++axis) {
      value.size[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(size.ptr(), axis));
      value.stride[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(stride.ptr(), axis));
    }
    value.data = PyLong_AsVoidPtr(call(known.data_ptr).ptr());
    if (PyErr_Occurred()) throw error_already_set();
    const object dtype = tensor.attr(known.dtype);
    for (size_t code = 0; code < known.dtypes.size(); ++code) {
      value.dtype = static_cast<deblurkit::Dtype>(code);
      if (dtype.is(known.dtypes[code])) return true;
    }
    return false;
  }

 private:
  struct Names {
    str shape, stride, data_ptr, dtype;
    std::array<object, 4> dtypes;  // in the order of Dtype
  };

  static const Names& names() {
    PYBIND11_CONSTINIT static gil_safe_call_once_and_store<Names> storage;
    const auto look_up = [] {
      const module_ torch = module_::import("torch");
      // Only interned names hit the cache of a type's attributes.
      const auto interned = [](const char* name) { return reinterpret_steal<str>(PyUnicode_InternFromString(name)); };
      return Names{interned("shape"),
                   interned("stride"),
                   interned("data_ptr"),
                   interned("dtype"),
                   {torch.attr("float16"), torch.attr("bfloat16"), torch.attr("float32"), torch.attr("float64")}};
    };
    return storage.call_once_and_store_result(look_up).get_stored();
  }
};

}  // namespace pybind11::detail
