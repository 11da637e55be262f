package main

func Example() {
	main()
	// Output:
	// train/0 placed gpu-1 [0]
	// train/1 placed gpu-1 [0]
	// train/2 placed gpu-1 [1]
}
