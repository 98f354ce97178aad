"""Right functions as learners write them, for tests to edit."""

NUMPY = "import numpy as np\n"
SOFTMAX = """
def softmax_loss_vectorized(W, X, y, reg):
    N = X.shape[0]
    s = X.dot(W)
    s = s - s.max(axis=1, keepdims=True)
    logp = s - np.log(np.exp(s).sum(axis=1, keepdims=True))
    p = np.exp(logp)
    loss = -logp[range(N), y].sum() / N + reg * np.sum(W * W)
    p[range(N), y] -= 1
    return loss, X.T.dot(p) / N + 2 * reg * W
"""
SVM = """
def svm_loss_naive(W, X, y, reg):
    N, loss, dW = X.shape[0], 0.0, np.zeros(W.shape)
    for i in range(N):
        s = X[i].dot(W)
        for j in range(W.shape[1]):
            margin = s[j] - s[y[i]] + 1
            if j != y[i] and margin > 0:
                loss += margin
                dW[:, j] += X[i]
                dW[:, y[i]] -= X[i]
    return loss / N + reg * np.sum(W * W), dW / N + 2 * reg * W
"""
BOOK_SOFTMAX = """
def softmax(X):
    E = torch.exp(X - X.max(1, keepdim=True).values)
    return E / E.sum(1, keepdim=True)
"""
ENTROPY = """
def cross_entropy(y_hat, y):
    return -torch.log(y_hat[range(len(y)), y])
"""
ACCURACY = """
def accuracy(y_hat, y):
    return float((np.argmax(y_hat, 1) == y).sum())
"""
SGD = """
def sgd(params, lr, batch_size):
    with torch.no_grad():
        for p in params:
            p -= lr * p.grad / batch_size
            p.grad.zero_()
"""
