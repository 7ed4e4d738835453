package console

import "strconv"

const perPage = 50

// pager places a page in a longer list.
type pager struct {
	// Param names the parameter that holds the page's number. Previous and Next are its values
	// for the neighbouring pages, or empty if there is no such page.
	Param, Previous, Next string
	// First and Last are the places of the page's items among all Total, counting from 1.
	First, Last, Total int
}

// paged is one page of a list.
type paged[T any] struct {
	pager
	Items []T
}

// readPager reads a page's number from the query. One out of range gives the nearest page.
func (req *request) readPager(param string, total, size int) pager {
	number, _ := strconv.Atoi(req.query(param))
	last := max((total+size-1)/size, 1)
	number = min(max(number, 1), last)
	p := pager{Param: param, First: (number-1)*size + 1, Last: min(number*size, total), Total: total}
	if number > 1 {
		p.Previous = strconv.Itoa(number - 1)
	}
	if number < last {
		p.Next = strconv.Itoa(number + 1)
	}
	return p
}

// pageOf returns the page of a list that the query asks for.
func pageOf[T any](req *request, param string, size int, all []T) paged[T] {
	p := req.readPager(param, len(all), size)
	return paged[T]{pager: p, Items: all[p.First-1 : p.Last]}
}
