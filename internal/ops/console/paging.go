package console

import "strconv"

const perPage = 50

// pager places a page in a longer list.
type pager struct {
	// Param is the one that holds the page's number. Previous and Next are its values, or empty.
	Param, Previous, Next string
	// First and Last count from 1.
	First, Last, Total int
}

// paged is one page of a list.
type paged[T any] struct {
	pager
	Items []T
}

// pager reads a page's number from the query. One out of range gives the nearest page.
func (v *visit) pager(param string, total, size int) pager {
	number, _ := strconv.Atoi(v.query(param))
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

func pageOf[T any](v *visit, param string, size int, all []T) paged[T] {
	p := v.pager(param, len(all), size)
	return paged[T]{p, all[p.First-1 : p.Last]}
}
