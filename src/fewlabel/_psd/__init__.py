"""PSD models: f(x) = φ(x)ᵀAφ(x) with A ⪰ 0 (Marteau-Ferey, Bach and Rudi, 2020)."""
