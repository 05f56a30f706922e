"""What the cluster remembers of an application. This code only reads, and knows no plan."""
