KERNELS = {}


def register(name, gain=1):
    def add(function):
        KERNELS[name] = lambda x: gain * function(x)
        return function

    return add


def launch(name, x):
    return KERNELS[name](x)
