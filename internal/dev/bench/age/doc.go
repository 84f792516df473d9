// Package age measures what questions cost, and what a process holds, as history grows.
package age
