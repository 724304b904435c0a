"""Linear algebra that conditions a design for fitting: QR, rank detection and demeaning."""
